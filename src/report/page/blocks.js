// How each kernel's thread blocks spread over the multiprocessors.
/* exported showBlocks */
/* global d3, element, hideTip, readableNumber, section, showTip */

const LOAD = { width: 900, height: 110, left: 44, bottom: 22, top: 8 };
const asPercent = d3.format('.0%');

function loadPlot(kernel, loads) {
  const x = d3.scale.linear().domain([-0.5, loads.length - 0.5]).range([LOAD.left, LOAD.width - 8]);
  const y = d3.scale.linear().domain([0, 1]).range([LOAD.height - LOAD.bottom, LOAD.top]);
  const holder = element('div', {}, element('h3', {}, kernel.kernel));
  const svg = d3.select(holder).append('svg')
    .attr({ width: LOAD.width, viewBox: `0 0 ${LOAD.width} ${LOAD.height}`, role: 'img', 'aria-label': 'Load of each multiprocessor' });
  svg.append('g').attr({ class: 'axis', transform: `translate(0, ${y(0)})` })
    .call(d3.svg.axis().scale(x).tickValues(x.ticks(10).filter(Number.isInteger)).tickFormat(String).outerTickSize(0));
  svg.append('g').attr({ class: 'axis', transform: `translate(${LOAD.left}, 0)` })
    .call(d3.svg.axis().scale(y).orient('left').tickValues([0, 0.5, 1]).tickFormat(asPercent));
  svg.selectAll('.load').data(loads).enter().append('rect')
    .attr({
      class: 'load', x: (load) => x(load.multiprocessor - 0.4), width: x(0.8) - x(0), y: (load) => y(load.busy),
      height: (load) => y(0) - y(load.busy), fill: 'var(--accent)',
    })
    .on('mousemove', (load) => showTip(d3.event, [`Multiprocessor ${load.multiprocessor}`,
      `Busy for ${asPercent(load.busy)}`, `${readableNumber(load.blocks / kernel.launches)} blocks a launch`]))
    .on('mouseleave', hideTip);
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
