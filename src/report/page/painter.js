// Draws the part of the timeline that is in view.
/* exported paintTimeline, LABEL_WIDTH */
/* global AXIS_HEIGHT, Lanes, ROW_HEIGHT, linearScale, readableNumber, themeColour */

const LABEL_WIDTH = 170;
// More lines than these would hide what they join.
const MAX_LINKS = 120;
const MAX_MESSAGES = 200;

function paintText(pen, text, x, y, width) {
  pen.save();
  pen.beginPath();
  pen.rect(x, y - ROW_HEIGHT, width, 2 * ROW_HEIGHT);
  pen.clip();
  pen.fillText(text, x, y);
  pen.restore();
}

// Returns the blocks in view that are tied to a launch, or enough of them to show that there are too many.
function paintBlocks(pen, row, view) {
  const [from, to] = view.x.domain;
  const linked = [];
  let paintedTo = -1;
  for (let i = Lanes.firstEndingAfter(row, from); i < row.blocks.length && row.blocks[i].start <= to; ++i) {
    const block = row.blocks[i];
    if (block.link && row.onGpu && linked.length <= MAX_LINKS) linked.push(block);
    const left = Math.max(view.x(block.start), 0);
    const right = Math.min(view.x(block.end), view.x.range[1]);
    const isSought = view.sought !== '' && block.region.name.toLowerCase().includes(view.sought);
    if (right < paintedTo && !isSought) continue;
    const width = Math.max(right - left, 1);
    paintedTo = left + width;
    pen.globalAlpha = view.sought !== '' && !isSought ? 0.15 : block.count > 1 ? 0.35 + 0.4 * block.busy / (block.end - block.start || 1) : 1;
    pen.fillStyle = block.region.colour;
    pen.fillRect(left, row.top, width > 4 ? width - 1 : width, ROW_HEIGHT - 1);
    pen.fillStyle = '#000';
    if (width > 24) paintText(pen, block.count > 1 ? `${block.count} summed` : block.region.label, left + 3, row.top + ROW_HEIGHT / 2, width - 6);
  }
  pen.globalAlpha = 1;
  return linked;
}

function paintLevels(pen, row, view, theme) {
  const [from, to] = view.x.domain;
  const y = linearScale([row.least, row.greatest > row.least ? row.greatest : row.least + 1],
    [row.top + row.height - 3, row.top + 3]);
  const first = Math.max(Lanes.levelBefore(row, from), 0);
  const x = (i) => (i < row.levels.length ? Math.max(0, view.x(Math.min(row.levels[i][0], to))) : view.x(to));
  let last = first;
  pen.beginPath();
  for (; last < row.levels.length && row.levels[last][0] <= to; ++last) {
    const [, least, greatest, final] = row.levels[last];
    for (const value of [least, greatest, final]) pen.lineTo(x(last), y(value));
    pen.lineTo(x(last + 1), y(final));
  }
  pen.strokeStyle = pen.fillStyle = theme.accent;
  pen.stroke();
  pen.lineTo(x(last), y(0));
  pen.lineTo(x(first), y(0));
  pen.globalAlpha = 0.2;
  pen.fill();
  pen.globalAlpha = 1;
}

// Where a line ends far outside the canvas, the browser draws it wrongly or slowly.
function paintArrow(pen, x1, y1, x2, y2) {
  const [left, right] = [x1, x2].map((x) => Math.max(-100, Math.min(x, 10000)));
  const yAt = (x, otherwise) => (x1 === x2 ? otherwise : y1 + (y2 - y1) * (x - x1) / (x2 - x1));
  pen.beginPath();
  pen.moveTo(left, yAt(left, y1));
  pen.lineTo(right, yAt(right, y2));
  pen.stroke();
  pen.fillRect(x2 - 2, y2 - 2, 4, 4);
}

function paintLinks(pen, lanes, linked, view, theme) {
  const [from, to] = view.x.domain;
  const middle = (block) => block.row.top + ROW_HEIGHT / 2;
  const fromLaunch = (work) => {
    const { launch } = work.link;
    if (launch) paintArrow(pen, view.x(launch.start), middle(launch), view.x(work.start), middle(work));
  };
  pen.strokeStyle = pen.fillStyle = theme.ink;
  pen.globalAlpha = 0.45;
  if (view.showsLinks && linked.length <= MAX_LINKS) linked.forEach(fromLaunch);
  const messages = view.showsLinks ? lanes.messages.filter(({ sent, received }) => received >= from && sent <= to) : [];
  pen.setLineDash([4, 2]);
  if (messages.length <= MAX_MESSAGES) {
    for (const { sent, fromY, received, toY } of messages) paintArrow(pen, view.x(sent), fromY, view.x(received), toY);
  }
  pen.setLineDash([]);
  pen.globalAlpha = 1;
  if (!view.selected) return;
  const { start, end, row, link } = view.selected;
  pen.lineWidth = 2;
  const left = Math.max(view.x(start), -9);
  pen.strokeRect(left, row.top, Math.max(Math.min(view.x(end), 10000) - left, 0), ROW_HEIGHT - 1);
  if (link) link.work.forEach(fromLaunch);
  pen.lineWidth = 1;
}

// A bar under each part of it, joined where it goes straight on in another lane.
function paintCriticalPath(pen, spans, view, theme) {
  const [from, to] = view.x.domain;
  const x = (time) => view.x(Math.max(from, Math.min(time, to)));
  const shown = spans.filter(({ start, end }) => end >= from && start <= to);
  pen.fillStyle = theme.critical;
  shown.forEach(({ start, end, y }, place) => {
    pen.fillRect(x(start), y - 2, Math.max(x(end) - x(start), 0.5), 3);
    const next = shown[place + 1];
    if (shown.length <= MAX_LINKS && next && next.start === end) pen.fillRect(x(end) - 0.5, y, 1.5, next.y - y);
  });
}

function paintLabels(pen, rows, width, theme) {
  for (const row of rows) {
    pen.fillStyle = theme.rule;
    if (row.label) pen.fillRect(0, row.top - 2, row.isHeading ? width : LABEL_WIDTH - 6, 1);
    pen.fillStyle = theme.ink;
    pen.font = `${row.isHeading ? 'bold ' : ''}12px system-ui, sans-serif`;
    paintText(pen, row.label, 6, row.top + ROW_HEIGHT / 2, row.isHeading ? width : LABEL_WIDTH - 12);
    pen.fillStyle = theme.faint;
    if (row.levels) paintText(pen, `up to ${readableNumber(row.greatest)}`, 6, row.top + 1.4 * ROW_HEIGHT, LABEL_WIDTH - 12);
  }
}

function paintAxis(pen, view, width, theme) {
  pen.fillStyle = theme.panel;
  pen.fillRect(0, 0, width, AXIS_HEIGHT - 3);
  const ticks = view.x.ticks(Math.max(2, width / 150));
  const digits = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(ticks[1] - ticks[0]) + 1e-6))) || 0;
  pen.font = '12px system-ui, sans-serif';
  pen.fillStyle = theme.faint;
  for (const tick of ticks) {
    pen.fillRect(LABEL_WIDTH + view.x(tick), 4, 1, AXIS_HEIGHT - 7);
    pen.fillText(`${(tick / 1e9).toFixed(digits)} s`, LABEL_WIDTH + view.x(tick) + 4, AXIS_HEIGHT / 2 - 1);
  }
}

// The view has x, a scale from time to the pixels right of the labels; top; selected; sought; showsLinks; and
// showsCritical.
function paintTimeline(canvas, lanes, view) {
  const theme = Object.fromEntries(['ink', 'faint', 'rule', 'panel', 'accent', 'critical'].map((name) => [name, themeColour(name)]));
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = 'middle';
  const rows = lanes.rows.filter((row) => row.top + row.height > view.top && row.top < view.top + height);
  pen.save();
  pen.translate(0, -view.top);
  paintLabels(pen, rows, width, theme);
  pen.font = '12px system-ui, sans-serif';
  pen.translate(LABEL_WIDTH, 0);
  pen.rect(0, view.top, width, height);
  pen.clip();
  for (const row of rows.filter((each) => each.levels)) paintLevels(pen, row, view, theme);
  paintLinks(pen, lanes, rows.flatMap((row) => (row.blocks ? paintBlocks(pen, row, view) : [])), view, theme);
  if (view.showsCritical) paintCriticalPath(pen, lanes.critical, view, theme);
  pen.restore();
  paintAxis(pen, view, width, theme);
}
