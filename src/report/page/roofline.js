// Kernels against the GPU's peaks.
/* exported showRoofline */
/* global d3, element, readableBytes, readableNumber, section, shortName, withTip */

const PLOT = { width: 720, height: 380, left: 70, right: 130, top: 14, bottom: 44 };

function decades(values, range) {
  return d3.scale.log().domain([d3.min(values) / 2, d3.max(values) * 2]).range(range).nice();
}

// Without measured ceilings, DRAM's follows from what the counters call the peak.
function rooflinePlot(kernels, ceilings) {
  const peaks = ceilings ? [['FP32', ceilings.fp32_flops_per_second], ['FP64', ceilings.fp64_flops_per_second]] : [];
  const bandwidth = ceilings ? ceilings.dram_bytes_per_second : d3.median(
    kernels.filter((kernel) => kernel.dram_utilisation > 0),
    (kernel) => kernel.dram_bytes_per_second / kernel.dram_utilisation);
  const intensities = kernels.map((kernel) => kernel.flops_per_byte);
  const rates = kernels.map((kernel) => kernel.flops_per_second / 1e9);
  const ridges = peaks.map(([, flops]) => flops / bandwidth);
  const x = decades([...intensities, ...ridges], [PLOT.left, PLOT.width - PLOT.right]);
  const shownRates = bandwidth ? [...rates, d3.min([...intensities, ...ridges]) * bandwidth / 1e9] : rates;
  const y = decades([...shownRates, ...peaks.map(([, flops]) => flops / 1e9)], [PLOT.height - PLOT.bottom, PLOT.top]);
  const holder = element('div');
  const svg = d3.select(holder).append('svg').attr({ width: PLOT.width, viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: 'img', 'aria-label': 'Roofline' });
  const axis = (scale, side) => d3.svg.axis().scale(scale).orient(side).ticks(6, (value) => (value < 1e5 ? readableNumber(value) : d3.format('s')(value)));
  svg.append('g').attr({ class: 'axis', transform: `translate(0, ${y.range()[0]})` }).call(axis(x, 'bottom'));
  svg.append('g').attr({ class: 'axis', transform: `translate(${PLOT.left}, 0)` }).call(axis(y, 'left'));
  svg.append('text').attr({ x: d3.mean(x.range()), y: PLOT.height - 6, 'text-anchor': 'middle' })
    .text(`Flop for each byte ${kernels.every((kernel) => kernel.busiest_unit) ? 'of DRAM' : 'asked of global memory, or of DRAM where that was counted'}`);
  svg.append('text').attr({ transform: `translate(14, ${d3.mean(y.range())}) rotate(-90)`, 'text-anchor': 'middle' }).text('Gflop/s');
  if (bandwidth) {
    const last = d3.max(ridges) || x.domain()[1];
    const [x1, x2] = y.domain().map((rate) => Math.max(x.domain()[0], Math.min(last, rate * 1e9 / bandwidth)));
    const end = { x2: x(x2), y2: y(x2 * bandwidth / 1e9) };
    svg.append('line').attr({ x1: x(x1), y1: y(x1 * bandwidth / 1e9), ...end, stroke: 'var(--faint)', 'stroke-width': 2 });
    svg.append('text').attr({ x: Math.max(end.x2 - 10, PLOT.left + 120), y: end.y2 - 6, 'text-anchor': 'end' })
      .text(`DRAM, ${readableBytes(bandwidth)}/s`);
  }
  peaks.forEach(([name, flops], place) => {
    const [height, right] = [y(flops / 1e9), x.range()[1]];
    svg.append('line').attr({ x1: x(ridges[place]), x2: right, y1: height, y2: height, stroke: 'var(--faint)' });
    svg.append('text').attr({ x: right + 6, y: height + 4 }).text(`${name}, ${readableNumber(flops / 1e9)}`);
  });
  kernels.forEach((kernel, place) => {
    const at = { cx: x(intensities[place]), cy: y(rates[place]) };
    withTip(svg.append('circle').attr({ ...at, r: 4 + 8 * Math.sqrt(kernel.share), fill: 'var(--accent)', 'fill-opacity': 0.75 }).node(),
      [kernel.name, `${readableNumber(rates[place])} Gflop/s at ${readableNumber(intensities[place])} flop/B`]);
    if (kernel.share >= 0.03) svg.append('text').attr({ x: at.cx + 15, y: at.cy + 4 }).text(shortName(kernel.name));
  });
  return holder;
}

function showRoofline({ advice }) {
  if (advice.kernels.length === 0) return;
  const placed = advice.kernels.filter((kernel) => kernel.flops_per_byte > 0 && kernel.flops_per_second > 0);
  section('roofline', 'Roofline').append(
    placed.length > 0 ? rooflinePlot(placed, advice.ceilings[0]) : element('p', { className: 'faint' },
      'The plot needs floating-point work, and undisturbed times: report a run without counters, and give this one with --counters.'));
}
