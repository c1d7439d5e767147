// The page's common parts. A string only ever becomes text, and never markup.
/* exported element, section, button, themeColour, colourOf, legend, showTip, hideTip, withTip */

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null));
  return made;
}

// It is made if the page does not have it yet.
function section(id, title) {
  const known = [...document.querySelectorAll('h2')].find((heading) => heading.textContent === title);
  if (known) return known.parentElement;
  const made = element('section', { id }, element('h2', {}, title));
  document.querySelector('main').append(made);
  document.querySelector('nav').append(element('a', { href: `#${id}` }, title));
  return made;
}

function button(label, title, onclick) {
  return element('button', { type: 'button', title, onclick }, label);
}

function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

// After Okabe and Ito: kinds that share a lane differ in blue and yellow or in lightness, which colour-blind readers
// see too. Each is light enough for black text.
const KINDS = {
  function: ['Function', '#b9c2cc'],
  annotation: ['Region', '#e3b4cf'],
  construct: ['OpenMP, OpenACC', '#9fd0c7'],
  thread_wait: ['Barrier, lock, join', '#e8837f'],
  api_call: ['CUDA call', '#e69f00'],
  file_io: ['File I/O', '#d98f73'],
  communication: ['MPI, NCCL', '#8a8fe6'],
  kernel: ['Kernel', '#2dbb94'],
  copy: ['Copy', '#56b4e9'],
  memset: ['Memset', '#f0e442'],
  artificial: ['gpuprof', '#8d939b'],
};

// Names of one kind differ a little in lightness, so that neighbours stand apart.
function colourOf(kind, name = '') {
  let hash = 0;
  for (let i = 0; i < name.length; ++i) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  const lighter = (digits) => Math.round(255 - (255 - parseInt(digits, 16)) * (1 - 0.1 * (hash % 4))).toString(16).padStart(2, '0');
  return KINDS[kind][1].replace(/\w\w/g, lighter);
}

function legend(kinds) {
  return element('div', { className: 'legend' }, ...Object.keys(KINDS).filter((kind) => kinds.includes(kind)).map((kind) =>
    element('span', {}, element('span', { className: 'swatch', style: `background: ${KINDS[kind][1]}` }), KINDS[kind][0])));
}

function showTip(event, lines) {
  const tip = document.getElementById('tooltip');
  tip.textContent = lines.filter(Boolean).join('\n');
  tip.hidden = false;
  tip.style.left = '0';
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, window.innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, window.innerHeight - tip.offsetHeight - 4)}px`;
}

function hideTip() {
  document.getElementById('tooltip').hidden = true;
}

function withTip(target, lines) {
  target.addEventListener('mousemove', (event) => showTip(event, lines));
  target.addEventListener('mouseleave', hideTip);
  return target;
}
