// Building the page. Strings only ever become text nodes, so a name cannot become markup.

const byId = (id) => document.getElementById(id);

// Children may be nested in arrays, and those that are absent are left out.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// Give a container new content. What is unchanged stays, and with it the focus and the selection.
function fill(id, ...children) {
  patchChildren(byId(id), element("div", {}, children));
}

function patchChildren(present, wanted) {
  const nodes = [...wanted.childNodes];
  while (present.childNodes.length > nodes.length) present.lastChild.remove();
  nodes.forEach((node, place) => {
    const old = present.childNodes[place];
    if (!old) present.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.tagName && old.tagName === node.tagName) patchElement(old, node);
    else old.replaceWith(node);
  });
}

function patchElement(present, wanted) {
  const chosen = wanted.selectedIndex;
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) present.setAttribute(name, value);
  patchChildren(present, wanted);
  // A menu that the reader has used no longer follows its options' attributes.
  if (present.tagName === "SELECT") present.selectedIndex = chosen;
}

// A name from an event, kept from changing the direction of the text around it.
const named = (name) => element("bdi", {}, name);
const quiet = (...children) => element("span", { class: "quiet" }, children);
const notice = (tone, ...children) => element("p", { class: `notice ${tone}` }, children);
const unbroken = (text) => text && element("span", { class: "unbroken" }, text);
const below = (...children) => element("span", { class: "quiet below" }, children);
const card = (title, ...children) =>
  element("section", { class: "card" }, element("h3", {}, title), children);
const badge = (tone, text) => element("span", { class: `badge ${tone}` }, text);

// `columns` has a function of the row for each heading. Columns with nothing in them are left out.
// `remark` gives a line of prose to go under a row.
function table(rows, columns, remark = () => "") {
  const shown = Object.entries(columns).filter(([, cell]) => rows.some(cell));
  const line = (cells) => element("tr", {}, cells);
  const body = rows.map((row) => [
    line(shown.map(([heading, cell]) => element("td", { "data-heading": heading }, cell(row)))),
    remark(row) && line(element("td", { class: "remark", colspan: shown.length }, remark(row))),
  ]);
  const head = line(shown.map(([heading]) => element("th", {}, heading)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, body));
}

const isOnPaper = () => document.documentElement.classList.contains("on-paper");

// The reader's choices are in the URL's fragment, so that a view can be linked to.
const choices = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function link(choice, isCurrent, ...children) {
  const href = `#${new URLSearchParams(choice)}`;
  return element("a", { href, "aria-current": isCurrent }, children);
}

function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  const items = known.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  );
  return element("dl", {}, items);
}
