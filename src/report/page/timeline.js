// The timeline's controls: zooming, panning, searching and selecting.
/* exported showTimeline */
/* global LABEL_WIDTH, Lanes, button, element, greatest, hideTip, least, legend, linearScale, mean, paintTimeline */
/* global readableNumber, readableSeconds, section, showTip */

const SHORTEST_VIEW = 50;

class TimelineView {
  constructor(timeline, lanes) {
    Object.assign(this, { lanes, whole: [timeline.from, Math.max(timeline.to, timeline.from + SHORTEST_VIEW)] });
    Object.assign(this, { x: linearScale(this.whole, [0, 1]), top: 0, selected: null, sought: '', showsLinks: true, showsCritical: true });
    this.canvas = element('canvas', { tabIndex: 0, ariaLabel: 'Timeline. The keys + and - zoom, and the arrows pan.' });
    this.frame = element('div', { className: 'timeline scroll' }, element('div', { style: `height: ${lanes.height}px` }, this.canvas));
    this.selection = element('p', { className: 'selection' });
    this.span = element('output', { className: 'faint' });
    this.listen();
  }

  paint() {
    this.canvas.style.width = `${this.frame.clientWidth}px`;
    this.canvas.style.height = `${this.frame.clientHeight}px`;
    this.x.range = [0, Math.max(this.frame.clientWidth - LABEL_WIDTH, 1)];
    this.top = this.frame.scrollTop;
    const [from, to] = this.x.domain;
    this.span.textContent = `${readableSeconds((to - from) / 1e9)} from ${(from / 1e9).toFixed(6)} s`;
    paintTimeline(this.canvas, this.lanes, this);
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW), this.whole[1] - this.whole[0]);
    const start = Math.max(this.whole[0], Math.min(from, this.whole[1] - length));
    this.x.domain = [start, start + length];
    this.paint();
  }

  showAround(from, to) {
    this.show(from - (to - from) / 20, to + (to - from) / 20);
  }

  zoom(factor, centre = mean(this.x.domain)) {
    this.show(...this.x.domain.map((time) => centre + (time - centre) / factor));
  }

  pan(pixels) {
    this.show(...this.x.range.map((edge) => this.x.invert(edge + pixels)));
  }

  // The row and the time under the pointer, and the block there if any.
  under(event) {
    const row = event.offsetX < LABEL_WIDTH ? null : this.lanes.rowAt(event.offsetY + this.top);
    const time = this.x.invert(event.offsetX - LABEL_WIDTH);
    const reach = this.x.invert(2) - this.x.invert(0);
    return { row, time, block: row && row.blocks ? Lanes.blockAt(row, time, reach) : null };
  }

  hover(event) {
    const { row, time, block } = this.under(event);
    const level = row && row.levels ? row.levels[Lanes.levelBefore(row, time)] : null;
    if (block) showTip(event, Lanes.describe(block));
    else if (level) showTip(event, [row.label, [...new Set(level.slice(1, 3))].map(readableNumber).join(' to ')]);
    else hideTip();
  }

  select(block) {
    this.selected = block;
    this.selection.textContent = block ? Lanes.describe(block).join(' · ') : '';
    this.paint();
  }

  listen() {
    const { canvas } = this;
    let dragged = 0;
    canvas.onpointerdown = (event) => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (event.buttons !== 1) return this.hover(event);
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.frame.scrollTop -= event.movementY;
      hideTip();
      return this.pan(-event.movementX);
    };
    canvas.onpointerleave = hideTip;
    canvas.onclick = (event) => {
      if (dragged < 4) this.select(this.under(event).block);
    };
    canvas.ondblclick = (event) => {
      const { block } = this.under(event);
      if (block) this.showAround(block.start, block.end);
    };
    // A pinch comes as a wheel with Ctrl. A plain wheel is left to scroll.
    canvas.addEventListener('wheel', (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      if (zooms) this.zoom(2 ** Math.max(-1, Math.min(1, -event.deltaY / 100)), this.under(event).time);
      else this.pan(event.deltaX);
    }, { passive: false });
    canvas.onkeydown = (event) => {
      const act = {
        '+': () => this.zoom(2), '=': () => this.zoom(2), '-': () => this.zoom(0.5), 0: () => this.show(...this.whole),
        ArrowLeft: () => this.pan(-150), ArrowRight: () => this.pan(150),
      }[event.key];
      if (!act || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      act();
    };
    this.frame.onscroll = () => this.paint();
    window.addEventListener('resize', () => this.paint());
    window.matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.paint());
  }
}

function timelineControls(view) {
  const work = view.lanes.rows.filter((row) => row.onGpu && row.blocks.length > 0);
  const set = (name, value) => {
    view[name] = value;
    view.paint();
  };
  return element('div', { className: 'controls' },
    button('+', 'Zoom in', () => view.zoom(2)), button('−', 'Zoom out', () => view.zoom(0.5)),
    button('All', 'Show the whole timeline', () => view.show(...view.whole)),
    work.length === 0 ? null : button('GPU work', 'Show from the first GPU work to the last', () =>
      view.showAround(
        least(work, (row) => row.blocks[0].start),
        greatest(work, (row) => row.blocks[row.blocks.length - 1].end))),
    element('input', { type: 'search', placeholder: 'Highlight a name', oninput: (event) => set('sought', event.target.value.toLowerCase()) }),
    element('label', {}, element('input', { type: 'checkbox', checked: true, onchange: (event) => set('showsLinks', event.target.checked) }),
      ' Launches and messages, once few are in view'),
    view.lanes.critical.length === 0 ? null : element('label', { className: 'critical' },
      element('input', { type: 'checkbox', checked: true, onchange: (event) => set('showsCritical', event.target.checked) }), ' Critical path'),
    view.span);
}

// Without the pauses at its ends, which a window leaves.
function recordedSpan({ lanes, whole }) {
  const { blocks = [] } = lanes.rows.find((row) => row.blocks) || {};
  const isPause = (block) => block.region.name === 'MEASUREMENT OFF';
  if (blocks.every(isPause)) return whole;
  const [first, last] = [blocks[0], blocks[blocks.length - 1]];
  return [isPause(first) ? first.end : whole[0], isPause(last) ? last.start : whole[1]];
}

function showTimeline({ timeline, tables }) {
  const part = section('timeline', 'Timeline');
  if (!timeline) {
    part.append(element('p', { className: 'faint' }, 'This run has a profile and no trace, so it has no timeline.'));
    return;
  }
  const view = new TimelineView(timeline, new Lanes(timeline));
  const notes = [...timeline.summary, 'Drag to pan, and Ctrl with the wheel to zoom. Click selects; a double click zooms to it.'];
  // With --window, the tables are no longer than the timeline.
  const isNarrower = timeline.isWindow && timeline.to - timeline.from < 0.999e9 * tables.run[0].length_s;
  if (isNarrower) notes.unshift('The timeline has a window of the run; the rest of the page is of all of it.');
  part.append(timelineControls(view), view.frame, legend(timeline.regions.map((region) => region.kind)), view.selection,
    ...notes.map((text) => element('p', { className: 'faint' }, text)));
  view.show(...recordedSpan(view));
  // A scroll bar that comes later narrows the frame.
  new ResizeObserver(() => view.paint()).observe(view.frame);
}
