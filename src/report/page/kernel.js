// All that is known of one kernel, which a row of the table of kernels opens.
/* exported kernelPanel */
/* global button, element, findingDetails, groupsOf, placeOf, readableShare, shortName, sortableTable, sourceTable */
/* global wholeName */

function kernelCounters(name, declared) {
  const groups = declared.filter((table) => table.subject === name);
  if (groups.length === 0) return [element('p', { className: 'faint' }, 'None. Record a run with GPUPROF_METRICS=all, and give it with --counters.')];
  // A title ends with its group.
  return [element('div', { className: 'beside' }, ...groups.map((table) =>
    element('div', {}, element('h4', {}, table.title.split(': ').pop()), sortableTable(table)))),
  ...[...new Set(groups.flatMap((table) => table.notes))].map((note) => element('p', { className: 'faint' }, note))];
}

function kernelFindings(name, advice) {
  const found = advice.findings.filter((finding) => finding.subject.split(' and ').includes(wholeName(name)));
  if (found.length === 0) return [element('p', { className: 'faint' }, 'None names this kernel. Most rules on kernels need counters.')];
  return found.map((finding, place) => findingDetails(finding, place === 0, advice));
}

function kernelLimits(name, advice) {
  const rows = advice.kernels.filter((row) => row.name === wholeName(name) && row.verdict);
  const parts = advice.instructions.filter((row) => row.kernel === wholeName(name) && row.by !== 'line' && row.share >= 0.02);
  const list = (by) => parts.filter((row) => row.by === by).map((row) => `${row.name} ${readableShare(row.share)}`).join(', ');
  return [...rows.map((row) => element('p', {}, rows.length > 1 ? `In ${row.blocks} blocks of ${row.threads_per_block} threads: ` : '', row.verdict)),
    ...['kind', 'routine'].filter(list).map((by) => element('p', {}, `Instructions by ${by}: ${list(by)}.`))];
}

function kernelSource(name, { source, regions }) {
  const files = groupsOf(source.filter((line) => line.kernel === name), (line) => line.file);
  if (files.length > 0) return files.flatMap(([file, lines]) => [element('h4', {}, file), sourceTable(lines)]);
  const place = placeOf(regions.find((region) => region.on_gpu && region.name === name) || {});
  return [element('p', { className: 'faint' }, place && `It is at ${place}. `,
    'For its lines, build with -lineinfo, record a run with GPUPROF_METRICS=lines, and give it with --counters.')];
}

function kernelPanel(name, { declared, advice, tables }, close) {
  return element('div', { className: 'kernel', role: 'region', ariaLabel: shortName(name) },
    element('div', { className: 'controls' }, element('b', {}, shortName(name)), button('Close', 'Close this kernel', close)),
    element('p', { className: 'whole' }, wholeName(name)),
    ...kernelLimits(name, advice),
    element('h3', {}, 'Findings'), ...kernelFindings(name, advice),
    element('h3', {}, 'Counters'), ...kernelCounters(name, declared),
    element('h3', {}, 'Source'), ...kernelSource(name, tables));
}
