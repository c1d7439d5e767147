/* global element, showBlocks, showFlames, showRanks, showRoofline, showSource,
   showSummary, showTables, showTimeline, tellNamesApart */

const run = JSON.parse(document.getElementById('data').textContent);
document.title = `${run.title} · gpuprof`;
document.querySelector('h1').textContent = run.title;
tellNamesApart(run.tables.regions.map((region) => region.name), run.tables.whole_names);
const isEarly = (table) => ['Critical path', 'Call paths', 'Kernels'].includes(table.part);
const parts = [showSummary, showTimeline, showFlames, () => showTables(run, isEarly),
  showRoofline, showSource, showBlocks, showRanks, () => showTables(run, (table) => !isEarly(table))];
for (const show of parts) {
  try {
    show(run);
  } catch (error) {
    document.querySelector('main').append(element('p', { className: 'warning failure' }, `A part of this page failed: ${error.stack}`));
  }
}
