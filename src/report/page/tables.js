// Draws any table that a report declares.
/* exported showTables, sortableTable */
/* global button, element, kernelPanel, section, shortName, wholeName */

function labelCell([text, name]) {
  const spelled = (spell) => (name ? text.replace(name, spell) : text);
  return element('td', { className: 'text', title: spelled(wholeName) }, spelled(shortName));
}

// A column is its heading and its help, and the last is that of the labels. A cell is its text, and the value by
// which it sorts or, for a label, the name in it. `onOpen` takes a row that is chosen, and that name.
function sortableTable({ columns, rows }, onOpen) {
  const isLabel = (place) => place === columns.length - 1;
  const drawn = new Map(rows.map((row) => {
    const line = element('tr', {}, ...row.map((cell, place) => (isLabel(place) ? labelCell(cell) : element('td', {}, cell[0]))));
    if (onOpen) {
      Object.assign(line, { tabIndex: 0, ariaExpanded: false, onclick: () => onOpen(line, row.at(-1)[1]) });
      line.addEventListener('keydown', (event) => event.key === 'Enter' && line.click());
    }
    return [row, line];
  }));
  const body = element('tbody');
  const fill = (sorted) => body.replaceChildren(...sorted.map((row) => drawn.get(row)));
  const headings = columns.map(([heading, help], place) => {
    const valueOf = (row) => (isLabel(place) ? drawn.get(row).lastChild.textContent : row[place][1]);
    const cell = element('th', { className: isLabel(place) ? 'text' : '' }, button(heading, help || 'Sort by this', () => {
      const before = cell.getAttribute('aria-sort');
      const descends = before ? before === 'ascending' : !isLabel(place);
      for (const each of headings) each.removeAttribute('aria-sort');
      cell.setAttribute('aria-sort', descends ? 'descending' : 'ascending');
      const known = rows.filter((row) => valueOf(row) !== null);
      known.sort((a, b) => (descends ? -1 : 1) * ((valueOf(a) > valueOf(b)) - (valueOf(a) < valueOf(b))));
      fill(known.concat(rows.filter((row) => valueOf(row) === null)));
    }));
    return cell;
  });
  fill(rows);
  return element('div', { className: 'scroll' }, element('table', {}, element('thead', {}, element('tr', {}, ...headings)), body));
}

// A row opens its kernel below the table, and closes the one that was open.
function kernelTable(table, data) {
  const holder = element('div');
  let open = null;
  const toggle = (row, name) => {
    open?.setAttribute('aria-expanded', false);
    open = row === open ? null : row;
    open?.setAttribute('aria-expanded', true);
    holder.replaceChildren(open ? kernelPanel(name, data, () => { toggle(row); row.focus(); }) : '');
    holder.firstElementChild?.firstElementChild.scrollIntoView({ block: 'nearest' });
  };
  return element('div', {}, sortableTable(table, toggle),
    element('p', { className: 'faint' }, 'Click a kernel for its findings, counters and source.'), holder);
}

// Only the first table of a part is open at first. One about a kernel is in that kernel's panel, if it has one.
function showTables(data, isWanted) {
  const kernels = new Set(data.declared.find((table) => table.name === 'kernels')?.rows.map((row) => row.at(-1)[1]));
  for (const table of data.declared.filter((each) => isWanted(each) && !kernels.has(each.subject))) {
    const part = section(table.part.toLowerCase(), table.part);
    const isOfKernels = table.name === 'kernels' && table.part === 'Kernels';
    part.append(element('details', { className: table.name, open: part.querySelector('table') === null }, element('summary', {}, table.title),
      isOfKernels ? kernelTable(table, data) : sortableTable(table), ...table.notes.map((note) => element('p', { className: 'faint' }, note))));
  }
}
