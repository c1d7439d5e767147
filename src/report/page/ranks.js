// An MPI job's ranks, and who sent how much to whom.
/* exported showRanks */
/* global d3, element, hideTip, readableBytes, readableNumber, section, showTip */

const MATRIX = { side: 320, margin: 48 };

function matrixPlot(cells) {
  const step = cells[0].ranks;
  const ranks = d3.max(cells, (cell) => Math.max(cell.sender, cell.receiver)) + step;
  const most = d3.max(cells, (cell) => cell.bytes);
  const place = d3.scale.linear().domain([-0.5, ranks - 0.5]).range([MATRIX.margin, MATRIX.margin + MATRIX.side]);
  const size = MATRIX.side * step / ranks;
  const whole = MATRIX.side + MATRIX.margin + 12;
  const holder = element('div', {}, element('h3', {}, 'Bytes sent'));
  const svg = d3.select(holder).append('svg').attr({ width: whole, viewBox: `0 0 ${whole} ${whole}`, role: 'img', 'aria-label': 'Communication matrix' });
  const axis = (side) => d3.svg.axis().scale(place).orient(side)
    .tickValues(place.ticks(6).filter(Number.isInteger)).tickFormat(String).outerTickSize(0);
  svg.append('rect').attr({ x: MATRIX.margin, y: MATRIX.margin, width: MATRIX.side, height: MATRIX.side, fill: 'var(--panel)' });
  svg.append('g').attr({ class: 'axis', transform: `translate(0, ${MATRIX.margin})` }).call(axis('top'));
  svg.append('g').attr({ class: 'axis', transform: `translate(${MATRIX.margin}, 0)` }).call(axis('left'));
  svg.append('text').attr({ x: d3.mean(place.range()), y: 14, 'text-anchor': 'middle' }).text('Receiver');
  svg.append('text').attr({ transform: `translate(10, ${d3.mean(place.range())}) rotate(-90)`, 'text-anchor': 'middle' }).text('Sender');
  const named = (rank) => (step > 1 ? `ranks ${rank} to ${rank + step - 1}` : `rank ${rank}`);
  svg.selectAll('.cell').data(cells).enter().append('rect')
    .attr({
      class: 'cell', x: (cell) => place(cell.receiver - 0.5), y: (cell) => place(cell.sender - 0.5), width: size, height: size,
      fill: 'var(--accent)', 'fill-opacity': (cell) => 0.15 + 0.85 * cell.bytes / (most || 1),
    })
    .on('mousemove', (cell) => showTip(d3.event, [`From ${named(cell.sender)} to ${named(cell.receiver)}`,
      `${readableBytes(cell.bytes)} in ${readableNumber(cell.messages)} messages`]))
    .on('mouseleave', hideTip);
  holder.append(element('p', { className: 'faint' }, `The strongest colour is ${readableBytes(most)}.${step > 1 ? ` A cell has ${step} ranks on each side.` : ''}`));
  return holder;
}

function showRanks({ tables }) {
  if (tables.matrix.length > 0) section('ranks', 'Ranks').append(matrixPlot(tables.matrix));
}
