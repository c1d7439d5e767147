// An MPI job's ranks, and who sent how much to whom.
/* exported showRanks */
/* global axis, element, greatest, linearScale, mean, plot, readableBytes, readableNumber, section, shape, withTip */

const MATRIX = { side: 320, margin: 48 };

function matrixPlot(cells) {
  const step = cells[0].ranks;
  const ranks = greatest(cells, (cell) => Math.max(cell.sender, cell.receiver)) + step;
  const most = greatest(cells, (cell) => cell.bytes);
  const place = linearScale([-0.5, ranks - 0.5], [MATRIX.margin, MATRIX.margin + MATRIX.side]);
  const size = MATRIX.side * step / ranks;
  const whole = MATRIX.side + MATRIX.margin + 12;
  const holder = element('div', {}, element('h3', {}, 'Bytes sent'));
  const svg = plot(holder, 'Communication matrix', whole, whole);
  shape(svg, 'rect', { x: MATRIX.margin, y: MATRIX.margin, width: MATRIX.side, height: MATRIX.side, fill: 'var(--panel)' });
  for (const side of ['top', 'left']) axis(svg, place, side, MATRIX.margin, place.ticks(6).filter(Number.isInteger));
  shape(svg, 'text', { x: mean(place.range), y: 14, 'text-anchor': 'middle' }, 'Receiver');
  shape(svg, 'text', { transform: `translate(10, ${mean(place.range)}) rotate(-90)`, 'text-anchor': 'middle' }, 'Sender');
  const named = (rank) => (step > 1 ? `ranks ${rank} to ${rank + step - 1}` : `rank ${rank}`);
  for (const { sender, receiver, bytes, messages } of cells) {
    const cell = shape(svg, 'rect', {
      class: 'cell', x: place(receiver - 0.5), y: place(sender - 0.5), width: size, height: size,
      fill: 'var(--accent)', 'fill-opacity': 0.15 + 0.85 * bytes / (most || 1),
    });
    withTip(cell, [`From ${named(sender)} to ${named(receiver)}`, `${readableBytes(bytes)} in ${readableNumber(messages)} messages`]);
  }
  holder.append(element('p', { className: 'faint' }, `The strongest colour is ${readableBytes(most)}.${step > 1 ? ` A cell has ${step} ranks on each side.` : ''}`));
  return holder;
}

function showRanks({ tables }) {
  if (tables.matrix.length > 0) section('ranks', 'Ranks').append(matrixPlot(tables.matrix));
}
