// Call paths as a flame graph, with GPU work under the path that launched it.
/* exported showFlames */
/* global colourOf, element, greatest, hideTip, legend, markedName, outsideRegions, readableNumber, readableSeconds */
/* global section, shortName, sum, withTip */

const FLAME_HEIGHT = 20;
const NARROWEST_FLAME = 0.001;
const WEIGHTS = {
  'Host and GPU time': (path) => path.host_s + path.gpu_s,
  'Host time': (path) => path.host_s,
  'GPU time': (path) => path.gpu_s,
};

function pathTree(rows, outside) {
  const root = { name: 'all', kind: 'function', children: [] };
  root.children.push({ ...outside, host_s: outside.exclusive_s, gpu_s: 0, children: [], above: root });
  const byId = new Map([[0, root], ...rows.map((row) => [row.id, { ...row, children: [] }])]);
  for (const { id, parent } of rows) {
    byId.get(id).above = byId.get(parent);
    byId.get(parent).children.push(byId.get(id));
  }
  for (const field of ['host_s', 'gpu_s']) root[field] = sum(root.children, (child) => child[field]);
  return root;
}

// Each is a path, its depth, and its left edge and width as shares of the graph.
function flamesUnder(focus, weightOf) {
  const callers = [];
  for (let path = focus.above; path; path = path.above) callers.unshift(path);
  const flames = [[focus, callers.length, 0, 1]];
  for (let i = 0; i < flames.length; ++i) {
    const [path, depth] = flames[i];
    let left = flames[i][2];
    for (const child of path.children) {
      const width = weightOf(child) / weightOf(focus);
      if (width >= NARROWEST_FLAME) flames.push([child, depth + 1, left, width]);
      left += width;
    }
  }
  return callers.map((path, depth) => [path, depth, 0, 1]).concat(flames);
}

function showFlames({ tables }) {
  if (tables.flames.length === 0) return;
  const root = pathTree(tables.flames, outsideRegions(tables));
  const graph = element('div', { className: 'flames' });
  const choices = root.gpu_s > 0 ? Object.keys(WEIGHTS) : ['Host time'];
  const choice = element('select', { ariaLabel: 'Width', onchange: () => draw(root) }, ...choices.map((name) => element('option', {}, name)));
  function draw(focus) {
    const flames = flamesUnder(focus, WEIGHTS[choice.value]);
    hideTip();
    graph.style.height = `${(greatest(flames, (flame) => flame[1]) + 1) * FLAME_HEIGHT}px`;
    graph.replaceChildren(...flames.map(([path, depth, left, width]) => withTip(element('button', {
      type: 'button',
      style: `top: ${depth * FLAME_HEIGHT}px; left: ${100 * left}%; width: ${100 * width}%; background: ${colourOf(path.kind, path.name)}`,
      onclick: () => draw(path),
    }, markedName(shortName(path.name), path.is_throttled)), [
      markedName(path.name, path.is_throttled), path.calls && `calls: ${path.is_throttled ? 'at least ' : ''}${readableNumber(path.calls)}`,
      path.host_s > 0 && `host: ${readableSeconds(path.host_s)}`, path.gpu_s > 0 && `GPU: ${readableSeconds(path.gpu_s)}`])));
  }
  draw(root);
  section('flames', 'Call paths').append(
    element('div', { className: 'controls' }, choice, element('span', { className: 'faint' }, 'Click a path to widen it.')),
    element('div', { className: 'scroll' }, graph), legend(tables.flames.map((path) => path.kind)));
}
