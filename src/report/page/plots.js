// Scales, axes and shapes for the page's drawings.
/* exported linearScale, logScale, shape, plot, axis */

// A function from values to pixels. Its domain and range may be changed.
function linearScale(domain, range) {
  const map = (value, [from, to], [start, end]) =>
    start + (end - start) * (to === from ? 0 : (value - from) / (to - from));
  const scale = (value) => map(value, scale.domain, scale.range);
  return Object.assign(scale, {
    domain,
    range,
    invert: (pixel) => map(pixel, scale.range, scale.domain),
    // About so many multiples of 1, 2 or 5 times a power of ten.
    ticks(count) {
      const [from, to] = scale.domain;
      const wanted = (to - from) / count;
      const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(wanted)))
        .find((each) => each * 1.4 >= wanted);
      const first = Math.ceil(from / step);
      return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, place) => (first + place) * step);
    },
  });
}

// Over the whole decades that hold the domain.
function logScale([from, to], range) {
  const exponents = linearScale([Math.floor(Math.log10(from)), Math.ceil(Math.log10(to))], range);
  return Object.assign((value) => exponents(Math.log10(value)), {
    domain: exponents.domain.map((exponent) => 10 ** exponent),
    range,
    ticks: (count) => exponents.ticks(count).filter(Number.isInteger).map((exponent) => 10 ** exponent),
  });
}

// Adds an SVG element to its parent.
function shape(parent, tag, attributes, text = '') {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

function plot(parent, label, width, height) {
  return shape(parent, 'svg', { width, viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': label });
}

// Along the top, bottom or left side, which is `edge` pixels into the plot.
function axis(svg, scale, side, edge, ticks, labelOf = String) {
  const group = shape(svg, 'g', { class: 'axis' });
  const outwards = side === 'bottom' ? 1 : -1;
  const point = (along, out) => (side === 'left' ? [edge - out, along] : [along, edge + outwards * out]);
  const line = ([x1, y1], [x2, y2]) => shape(group, 'line', { x1, y1, x2, y2 });
  line(...scale.range.map((end) => point(end, 0)));
  for (const tick of ticks) {
    line(point(scale(tick), 0), point(scale(tick), 6));
    const [x, y] = point(scale(tick), 9);
    const dy = { top: 0, bottom: '0.7em', left: '0.3em' }[side];
    shape(group, 'text', { x, y, dy, 'text-anchor': side === 'left' ? 'end' : 'middle' }, labelOf(tick));
  }
}
