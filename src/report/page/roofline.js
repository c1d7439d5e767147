// Kernels against the GPU's peaks.
/* exported showRoofline */
/* global axis, element, greatest, least, logScale, mean, median, plot, readableBytes, readableNumber, section */
/* global shape, shortName, withTip */

const PLOT = { width: 720, height: 380, left: 70, right: 160, top: 14, bottom: 44 };

function decades(values, range) {
  return logScale([least(values) / 2, greatest(values) * 2], range);
}

const LEVELS = [
  { name: 'DRAM', bandwidth: 'dram_bytes_per_second', intensity: 'flops_per_byte', opacity: 0.75 },
  { name: 'L2', bandwidth: 'l2_bytes_per_second', intensity: 'flops_per_l2_byte', opacity: 0.3 },
  { name: 'L1', bandwidth: 'l1_bytes_per_second', intensity: 'flops_per_l1_byte', opacity: 0 }];

// Those of FP32 and FP64, and the tensor cores' for each type that some kernel uses.
function arithmeticPeaks(kernels, ceilings) {
  if (!ceilings) return [];
  const tensors = [...new Set(kernels.map((kernel) => kernel.precision).filter((name) => name && name.endsWith(' tensor')))]
    .map((name) => [name, ceilings[`tensor_${name.split(' ')[0].toLowerCase()}_ops_per_second`]]);
  return [['FP32', ceilings.fp32_flops_per_second], ['FP64', ceilings.fp64_flops_per_second], ...tensors]
    .filter(([, flops]) => flops > 0).sort((first, second) => second[1] - first[1]);
}

// Without measured ceilings, DRAM's follows from what the counters call the peak.
function bandwidthPeaks(kernels, ceilings) {
  const implied = median(kernels.filter((kernel) => kernel.dram_utilisation > 0),
    (kernel) => kernel.dram_bytes_per_second / kernel.dram_utilisation);
  return (ceilings ? LEVELS.map((level) => [level.name, ceilings[level.bandwidth]]) : [['DRAM', implied]]).filter(([, bytes]) => bytes > 0);
}

function rooflinePlot(kernels, ceilings) {
  const [peaks, bandwidths] = [arithmeticPeaks(kernels, ceilings), bandwidthPeaks(kernels, ceilings)];
  const levelsOf = (kernel) => LEVELS.filter((level) => kernel[level.intensity] > 0);
  const intensities = kernels.flatMap((kernel) => levelsOf(kernel).map((level) => kernel[level.intensity]));
  const rates = kernels.map((kernel) => kernel.flops_per_second / 1e9);
  const ridges = peaks.flatMap(([, flops]) => bandwidths.map(([, bytes]) => flops / bytes));
  const x = decades([...intensities, ...ridges], [PLOT.left, PLOT.width - PLOT.right]);
  const lowest = bandwidths.map(([, bytes]) => least([...intensities, ...ridges]) * bytes / 1e9);
  const y = decades([...rates, ...lowest, ...peaks.map(([, flops]) => flops / 1e9)],
    [PLOT.height - PLOT.bottom, PLOT.top]);
  const holder = element('div');
  const svg = plot(holder, 'Roofline', PLOT.width, PLOT.height);
  const labelOf = (value) => (value < 1e5 ? readableNumber(value) : value.toLocaleString('en', { notation: 'compact' }));
  axis(svg, x, 'bottom', y.range[0], x.ticks(8), labelOf);
  axis(svg, y, 'left', PLOT.left, y.ticks(8), labelOf);
  shape(svg, 'text', { x: mean(x.range), y: PLOT.height - 6, 'text-anchor': 'middle' },
    kernels.every((kernel) => kernel.busiest_unit) ? 'Flop for each byte of DRAM (filled), L2 (pale) and L1 (hollow)'
      : 'Flop for each byte asked of global memory, or of DRAM where that was counted');
  shape(svg, 'text', { transform: `translate(14, ${mean(y.range)}) rotate(-90)`, 'text-anchor': 'middle' }, 'Gflop/s');
  bandwidths.forEach(([name, bytes], place) => {
    const last = peaks.length > 0 ? peaks[0][1] / bytes : x.domain[1];
    const [x1, x2] = y.domain.map((rate) => Math.max(x.domain[0], Math.min(last, rate * 1e9 / bytes)));
    const line = { x1: x(x1), y1: y(x1 * bytes / 1e9), x2: x(x2), y2: y(x2 * bytes / 1e9) };
    shape(svg, 'line', { ...line, stroke: 'var(--faint)', 'stroke-width': place === 0 ? 2 : 1 });
    const degrees = Math.atan2(line.y2 - line.y1, line.x2 - line.x1) * 180 / Math.PI;
    shape(svg, 'text', { transform: `translate(${line.x1}, ${line.y1}) rotate(${degrees})`, x: 16, y: place === 0 ? 13 : -4 },
      `${name}, ${readableBytes(bytes)}/s`);
  });
  let free = 0;
  peaks.forEach(([name, flops]) => {
    const [height, right] = [y(flops / 1e9), x.range[1]];
    shape(svg, 'line', { x1: x(flops / greatest(bandwidths, ([, bytes]) => bytes)), x2: right, y1: height, y2: height, stroke: 'var(--faint)' });
    free = Math.max(height + 4, free + 13);
    shape(svg, 'text', { x: right + 6, y: free }, `${name}, ${readableNumber(flops / 1e9)}`);
  });
  kernels.forEach((kernel, place) => {
    const cy = y(rates[place]);
    for (const { name, intensity, opacity } of levelsOf(kernel).reverse()) {
      const circle = shape(svg, 'circle', { cx: x(kernel[intensity]), cy, r: 4 + 8 * Math.sqrt(kernel.share), fill: 'var(--accent)', 'fill-opacity': opacity, stroke: 'var(--accent)' });
      withTip(circle, [kernel.name, `${readableNumber(rates[place])} Gflop/s, mostly ${kernel.precision}, at ${readableNumber(kernel[intensity])} flop/B of ${name}`]);
    }
    const rightmost = greatest(levelsOf(kernel), (level) => x(kernel[level.intensity]));
    if (kernel.share >= 0.03) shape(svg, 'text', { x: rightmost + 15, y: cy + 4 }, shortName(kernel.name));
  });
  return holder;
}

function showRoofline({ advice }) {
  if (advice.kernels.length === 0) return;
  const placed = advice.kernels
    .filter((kernel) => LEVELS.some((level) => kernel[level.intensity] > 0) && kernel.flops_per_second > 0);
  section('roofline', 'Roofline').append(
    placed.length > 0 ? rooflinePlot(placed, advice.ceilings[0]) : element('p', { className: 'faint' },
      'The plot needs floating-point work, and undisturbed times: report a run without counters, and give this one with --counters.'));
}
