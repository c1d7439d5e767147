// How each kernel's thread blocks spread over the multiprocessors.
/* exported showBlocks */
/* global axis, element, linearScale, plot, readableNumber, section, shape, withTip */

const LOAD = { width: 900, height: 110, left: 44, bottom: 22, top: 8 };
const asPercent = (share) => `${Math.round(100 * share)}%`;

function loadPlot(kernel, loads) {
  const x = linearScale([-0.5, loads.length - 0.5], [LOAD.left, LOAD.width - 8]);
  const y = linearScale([0, 1], [LOAD.height - LOAD.bottom, LOAD.top]);
  const holder = element('div', {}, element('h3', {}, kernel.kernel));
  const svg = plot(holder, 'Load of each multiprocessor', LOAD.width, LOAD.height);
  axis(svg, x, 'bottom', y(0), x.ticks(10).filter(Number.isInteger));
  axis(svg, y, 'left', LOAD.left, [0, 0.5, 1], asPercent);
  for (const { multiprocessor, busy, blocks } of loads) {
    const bar = { class: 'load', x: x(multiprocessor - 0.4), width: x(0.8) - x(0), y: y(busy), height: y(0) - y(busy), fill: 'var(--accent)' };
    withTip(shape(svg, 'rect', bar),
      [`Multiprocessor ${multiprocessor}`, `Busy for ${asPercent(busy)}`, `${readableNumber(blocks / kernel.launches)} blocks a launch`]);
  }
  return holder;
}

function showBlocks({ tables }) {
  if (tables.blocks.length === 0) return;
  const plots = tables.blocks.map((kernel) => {
    const loads = tables.multiprocessors
      .filter((load) => load.kernel === kernel.kernel && load.process === kernel.process);
    return loads.length > 0 ? loadPlot(kernel, loads) : null;
  });
  section('blocks', 'Load per SM').append(element('p', { className: 'faint' }, 'Each bar is a multiprocessor, and the share of the kernel\'s time for which it had a block.'),
    ...plots.filter(Boolean));
}
