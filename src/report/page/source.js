// Source lines, with what was counted or sampled on them.
/* exported showSource, sourceTable */
/* global element, groupsOf, section, shortName */

function sourceTable(lines) {
  const figures = Object.keys(lines[0]).filter((field) => field.startsWith('figure:'));
  const headings = [...figures.map((field) => field.slice('figure:'.length)), 'Line', 'Source', ''];
  return element('div', { className: 'scroll' }, element('table', {},
    element('thead', {}, element('tr', {}, ...headings.map((heading, place) => element('th', { className: place > figures.length ? 'text' : '' }, heading)))),
    element('tbody', {}, ...lines.map((line) => element('tr', { style: line.waste ? `background: rgba(230, 159, 0, ${0.45 * line.waste})` : '' },
      ...figures.map((field) => element('td', {}, line[field])), element('td', { className: 'faint' }, line.line),
      element('td', { className: 'text code' }, line.source), element('td', { className: 'text' }, line.waste >= 0.05 && line.fault ? line.fault : ''))))));
}

function showSource({ tables }) {
  if (tables.source.length === 0) return;
  const part = section('source', 'Source');
  for (const [title, lines] of groupsOf(tables.source, (line) => `${shortName(line.kernel)} in ${line.file}`)) {
    part.append(element('h3', {}, title), sourceTable(lines));
  }
}
