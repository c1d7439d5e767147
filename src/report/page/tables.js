// Draws any table that a report declares.
/* exported showTables */
/* global button, d3, element, section */

// A column is its heading and its help, and the last is that of the labels. A cell is its text, and the value by
// which it sorts.
function sortableTable({ columns, rows }) {
  const isLabel = (place) => place === columns.length - 1;
  const body = element('tbody');
  const fill = (sorted) => body.replaceChildren(...sorted.map((row) => element('tr', {}, ...row.map(([text], place) =>
    element('td', isLabel(place) ? { className: 'text', title: text } : {}, text)))));
  const headings = columns.map(([heading, help], place) => {
    const valueOf = (row) => row[place][isLabel(place) ? 0 : 1];
    const cell = element('th', { className: isLabel(place) ? 'text' : '' }, button(heading, help || 'Sort by this', () => {
      const before = cell.getAttribute('aria-sort');
      const descends = before ? before === 'ascending' : !isLabel(place);
      for (const each of headings) each.removeAttribute('aria-sort');
      cell.setAttribute('aria-sort', descends ? 'descending' : 'ascending');
      const known = rows.filter((row) => valueOf(row) !== null);
      known.sort((a, b) => (descends ? d3.descending : d3.ascending)(valueOf(a), valueOf(b)));
      fill(known.concat(rows.filter((row) => valueOf(row) === null)));
    }));
    return cell;
  });
  fill(rows);
  return element('div', { className: 'scroll' }, element('table', {}, element('thead', {}, element('tr', {}, ...headings)), body));
}

// Only the first table of a part is open at first.
function showTables(tables) {
  for (const table of tables) {
    const part = section(table.part.toLowerCase(), table.part);
    part.append(element('details', { className: table.name, open: part.querySelector('table') === null }, element('summary', {}, table.title),
      sortableTable(table), ...table.notes.map((note) => element('p', { className: 'faint' }, note))));
  }
}
