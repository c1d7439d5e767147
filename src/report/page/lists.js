// Figures of lists. Items whose value is null are passed over.
/* exported sum, mean, median, least, greatest, countWhile, groupsOf */

function valuesOf(items, valueOf = (item) => item) {
  return items.map(valueOf).filter((value) => value !== null && value !== undefined && !Number.isNaN(value));
}

function sum(items, valueOf) {
  return valuesOf(items, valueOf).reduce((total, value) => total + value, 0);
}

function mean(values) {
  return sum(values) / values.length;
}

function median(items, valueOf) {
  const sorted = valuesOf(items, valueOf).sort((first, second) => first - second);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

// Math.min and Math.max take only as many arguments as fit on the stack.
function least(items, valueOf) {
  return valuesOf(items, valueOf).reduce((best, value) => Math.min(best, value), Infinity);
}

function greatest(items, valueOf) {
  return valuesOf(items, valueOf).reduce((best, value) => Math.max(best, value), -Infinity);
}

// By bisection: the items for which it holds must come first.
function countWhile(items, holds) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Pairs of a key and its items, in the order in which the keys first come.
function groupsOf(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups];
}
