// Where the time went, and what to change.
/* exported showSummary, findingDetails, outsideRegions */
/* global colourOf, element, markedName, placeOf, readableSeconds, readableShare, section, shortName, sum */

const SHOWN_BARS = 7;
const SHOWN_FINDINGS = 5;
const LEAST_GAIN = 0.01;

function headlineFigures({ run: [run], bounds, gpus, processes }) {
  const figures = [['Run', readableSeconds(run.length_s)]];
  const bound = bounds.find((each) => each.bound !== 'start_up');
  if (bound) figures.push(['Bound by', `${bound.name}, ${readableShare(bound.share)}`]);
  const busy = sum(gpus, (gpu) => gpu.busy_s);
  if (busy > 0) figures.push(['GPU busy', readableShare(busy / (busy + sum(gpus, (gpu) => gpu.idle_s)))]);
  if (run.ranks > 1) {
    figures.push(['Ranks', run.ranks],
      ['In MPI', readableShare(sum(processes, (each) => each.mpi_s) / sum(processes, (each) => each.length_s))]);
  }
  if (run.slowest_rank !== undefined) figures.push(['Imbalance', readableShare(run.imbalance)], ['Slowest', `Rank ${run.slowest_rank}`]);
  return element('div', { className: 'figures' }, ...figures.map(([label, value]) =>
    element('div', {}, element('span', { className: 'faint' }, label), element('b', {}, value))));
}

// As a row of the table of regions.
function outsideRegions({ run: [run] }) {
  return { name: '(outside every region)', kind: 'artificial', exclusive_s: run.outside_regions_s };
}

function bars(title, all) {
  const regions = all.filter((region) => region.exclusive_s > 0).sort((a, b) => b.exclusive_s - a.exclusive_s);
  const total = sum(regions, (region) => region.exclusive_s);
  if (total === 0) return null;
  return element('div', {}, element('h3', {}, title), ...regions.slice(0, SHOWN_BARS).map((region) => {
    const colour = colourOf(region.is_communication ? 'communication' : region.paradigm === 'io' ? 'file_io' : region.kind);
    const share = readableShare(region.exclusive_s / total);
    const style = `background: linear-gradient(to right, ${colour}80 ${share}, var(--panel) ${share})`;
    return element('div', { className: 'bar', title: `${region.name}: ${share}` },
      element('span', { style }, markedName(shortName(region.name), region.is_throttled)),
      element('span', {}, readableSeconds(region.exclusive_s)));
  }));
}

function findingDetails(finding, open, advice) {
  const whole = advice.run[0].length_s === null ? 'the kernels\' time' : 'the run';
  return element('details', { className: 'finding', open },
    element('summary', {}, element('b', {}, finding.rule), ` ${[shortName(finding.subject), finding.caller && `< ${shortName(finding.caller)}`, finding.context, placeOf(finding)].filter(Boolean).join(' ')}`, ': ',
      `${finding.is_upper_bound ? 'up to' : 'about'} ${readableShare(finding.gain)} of ${whole}`,
      finding.kernel_gain ? ` (${readableShare(finding.kernel_gain)} of this kernel)` : ''),
    element('p', {}, finding.evidence), element('p', {}, finding.change));
}

function findings(advice) {
  const shown = advice.findings
    .filter((finding) => finding.gain >= LEAST_GAIN || finding.gain_of_kernels >= 3 * LEAST_GAIN)
    .slice(0, SHOWN_FINDINGS);
  return element('div', {}, element('h3', {}, 'What to change'),
    ...shown.map((finding, place) => findingDetails(finding, place === 0, advice)),
    element('p', { className: 'faint' }, shown.length > 0 ? 'Gains are estimates, and do not add up. gpuprof advise has more.'
      : 'No rule found anything that would gain 1% in what it examined.'),
    ...advice.unexamined.map(({ text }) => element('p', { className: 'faint' }, `Not examined: ${text}.`)));
}

function showSummary({ tables, advice }) {
  const remarks = (kind) => tables.remarks.filter((remark) => remark.kind === kind);
  section('summary', 'Summary').append(
    ...remarks('gap').map(({ text }) => element('p', { className: 'warning' }, `Incomplete: ${text}`)),
    headlineFigures(tables),
    element('div', { className: 'columns' },
      bars('Host time, summed over threads', [...tables.regions.filter((region) => !region.on_gpu), outsideRegions(tables)]),
      bars('GPU time, summed over streams', tables.regions.filter((region) => region.on_gpu)),
      findings(advice)),
    ...[...remarks('note'), ...tables.omissions].map(({ text }) => element('p', { className: 'faint' }, `Note: ${text}`)));
}
