// The timeline's data, laid out in rows. Times are nanoseconds since the run began.
/* exported Lanes, AXIS_HEIGHT, ROW_HEIGHT */
/* global colourOf, countWhile, greatest, least, markedName, readableBytes, readableNumber, readableSeconds */
/* global shortName */

const AXIS_HEIGHT = 24;
const ROW_HEIGHT = 17;
const TRACK_HEIGHT = 38;
const LANE_GAP = 4;
const NUMBERS_PER_BLOCK = 6;

class Lanes {
  constructor(timeline) {
    this.details = timeline.details;
    this.regions = timeline.regions.map((region) => ({
      ...region,
      label: markedName(shortName(region.name), region.isThrottled),
      colour: colourOf(region.kind, region.name),
    }));
    // Each has a top, a height and a label, and blocks or levels or neither.
    this.rows = [];
    // By its number: a launch and its work.
    this.links = new Map();
    this.height = AXIS_HEIGHT;
    const hasProcesses = timeline.lanes.some((lane) => lane.process !== timeline.lanes[0].process);
    // For each lane, the height of the gap below its blocks.
    this.feet = [];
    const anchors = timeline.lanes.map((lane, place) => {
      if (hasProcesses && (place === 0 || lane.process !== timeline.lanes[place - 1].process)) {
        this.addRow({ label: lane.processName, isHeading: true, height: ROW_HEIGHT + LANE_GAP });
      }
      return this.addLane(lane);
    });
    this.messages = timeline.messages.map(([sender, sent, receiver, received, bytes]) => ({
      sent, received, bytes, fromY: anchors[sender](sent), toY: anchors[receiver](received),
    }));
    this.critical = timeline.critical.filter(([lane]) => lane >= 0)
      .map(([lane, start, end]) => ({ start, end, y: this.feet[lane] }));
  }

  addRow(row) {
    this.rows.push(Object.assign(row, { top: this.height }));
    this.height += row.height;
    return row;
  }

  // Returns a function from a time to the height of the lane's innermost block then.
  addLane(lane) {
    const top = this.height;
    const rows = lane.rows.map((numbers, depth) => {
      const row = this.addRow({ label: depth === 0 ? lane.name : '', height: ROW_HEIGHT, onGpu: lane.onGpu });
      row.blocks = this.blocksOf(numbers, row);
      return row;
    });
    this.feet.push(this.height + 1);
    for (const { name, levels } of lane.tracks) {
      this.addRow({
        label: name, height: TRACK_HEIGHT, levels,
        least: Math.min(0, least(levels, (level) => level[1])), greatest: greatest(levels, (level) => level[2]),
      });
    }
    if (this.height > top) this.height += LANE_GAP;
    return (time) => (rows.filter((row) => Lanes.blockAt(row, time, 0)).pop() || { top }).top + ROW_HEIGHT / 2;
  }

  // html_timeline.cpp says what the numbers are.
  blocksOf(numbers, row) {
    const blocks = [];
    for (let i = 0, start = 0; i < numbers.length; i += NUMBERS_PER_BLOCK) {
      start += numbers[i];
      const count = numbers[i + 3];
      const block = {
        row, start, end: start + numbers[i + 1], region: this.regions[numbers[i + 2]], count,
        busy: numbers[i + (count > 1 ? 4 : 1)], details: count > 1 ? null : this.details[numbers[i + 5]], link: null,
      };
      blocks.push(block);
      if (count > 1 || numbers[i + 4] === 0) continue;
      const key = numbers[i + 4];
      if (!this.links.has(key)) this.links.set(key, { launch: null, work: [] });
      block.link = this.links.get(key);
      if (row.onGpu) block.link.work.push(block);
      else block.link.launch = block;
    }
    return blocks;
  }

  static firstEndingAfter(row, time) {
    return countWhile(row.blocks, (block) => block.end < time);
  }

  static blockAt(row, time, slack) {
    const exact = row.blocks[Lanes.firstEndingAfter(row, time)];
    if (exact && exact.start <= time) return exact;
    const near = row.blocks[Lanes.firstEndingAfter(row, time - slack)];
    return near && near.start <= time + slack ? near : null;
  }

  static levelBefore(row, time) {
    return countWhile(row.levels, (level) => level[0] <= time) - 1;
  }

  rowAt(y) {
    return this.rows.find((row) => y >= row.top && y < row.top + row.height);
  }

  static describe(block) {
    const { region, count, start, end, link } = block;
    const span = `${readableSeconds((end - start) / 1e9)} at ${(start / 1e9).toFixed(6)} s`;
    if (count > 1) {
      return [`${readableNumber(count)} summed, such as ${region.name}`, `${readableSeconds(block.busy / 1e9)} of ${span}`];
    }
    const [launchPlace, bytes, blocks, threads, registers, calls] = block.details;
    const launch = link && link.launch !== block ? link.launch : null;
    return [markedName(region.name, region.isThrottled), span, launchPlace ? `launched at ${launchPlace}` : region.place,
      calls > 1 && `${readableNumber(calls)} calls in a row`,
      bytes > 0 && `${readableBytes(bytes)}${end > start ? `, ${readableBytes(bytes * 1e9 / (end - start))}/s` : ''}`,
      blocks > 0 && `${readableNumber(blocks)} blocks of ${threads} threads, ${registers} registers`,
      launch && `began ${readableSeconds((start - launch.start) / 1e9)} after its ${launch.region.label}`].filter(Boolean);
  }
}
