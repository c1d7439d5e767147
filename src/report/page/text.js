// Numbers and names as people read them.
/* exported readableSeconds, readableBytes, readableNumber, readableShare, tellNamesApart, shortName,
   wholeName, markedName, placeOf */

function inUnits(value, units, step) {
  let unit = 0;
  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; ++unit) value /= step;
  return `${Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`.trim();
}

function readableSeconds(seconds) {
  return inUnits(seconds * 1e9, ['ns', 'µs', 'ms', 's'], 1000);
}

function readableBytes(bytes) {
  return inUnits(bytes, ['B', 'kB', 'MB', 'GB', 'TB'], 1000);
}

function readableNumber(value) {
  return value.toLocaleString('en', Number.isInteger(value) || Math.abs(value) >= 1000
    ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

function readableShare(share) {
  return `${(100 * share).toFixed(1)}%`;
}

const MAX_DIFFERENCE = 32;
const wholeNames = new Map();

// The page's data has long names cut.
function wholeName(name) {
  return wholeNames.get(name) || name;
}

// Without a return type, template arguments or parameters, but with an OpenMP region's label.
function bareName(whole) {
  const [label] = whole.match(/ \[(OpenMP |OpenACC |clone \._omp_fn)[^[]*\]$/) || [''];
  const name = whole.slice(0, whole.length - label.length);
  if (!/\)( const)?$/.test(name)) return whole;
  let kept = '';
  let depth = 0;
  for (const letter of name.replace(/\(anonymous namespace\)::/g, '')) {
    if ('<('.includes(letter)) ++depth;
    else if ('>)'.includes(letter)) --depth;
    else if (depth === 0) kept += letter;
  }
  const bare = kept.replace(/ const$/, '').split(' ').pop();
  return depth === 0 && bare !== '' && !name.includes('operator') ? bare + label : whole;
}

const longerNames = new Map();

// Names that would be the same when bare each get the part in which they differ from the others.
function tellNamesApart(names, longNames) {
  for (const { cut, whole } of longNames) wholeNames.set(cut, whole);
  const alike = new Map();
  for (const name of new Set(names.map(wholeName))) {
    if (!alike.has(bareName(name))) alike.set(bareName(name), []);
    alike.get(bareName(name)).push(name);
  }
  for (const [bare, group] of alike) {
    if (group.length < 2) continue;
    const lists = group.map((name) => name.match(/\w+|\W/g));
    const shortest = Math.min(...lists.map((words) => words.length));
    const allShare = (wordOf) => lists.every((words) => wordOf(words) === wordOf(lists[0]));
    let head = 0;
    while (head < shortest && allShare((words) => words[head])) ++head;
    let tail = 0;
    while (head + tail < shortest && allShare((words) => words[words.length - 1 - tail])) ++tail;
    const parts = lists.map((words) => words.slice(head, words.length - tail).join(''));
    const starts = parts.map((part) => (part.length > MAX_DIFFERENCE ? `${part.slice(0, MAX_DIFFERENCE)}…` : part));
    const areDistinct = new Set(starts).size === starts.length;
    starts.forEach((start, i) => longerNames.set(group[i], `${bare}‹${start}›${areDistinct ? '' : ` #${i + 1}`}`));
  }
}

// The whole name is in a tooltip.
function shortName(name) {
  return longerNames.get(wholeName(name)) || bareName(wholeName(name));
}

function markedName(name, isThrottled) {
  return isThrottled ? `${name} [throttled]` : name;
}

function placeOf(row) {
  return row.line ? `${row.file.split('/').pop()}:${row.line}` : '';
}
