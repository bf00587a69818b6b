// The page as a function of the status and of the reader's choices.

const REFRESH_MS = 2000;
const PATIENCE_MS = 15000;
const FILTER_FROM = 8; // models
const FEWEST_POINTS = 10; // in a range
const RANGES = { hour: HOUR, day: DAY, week: 7 * DAY, month: 30 * DAY };

const report = JSON.parse(byId("report").textContent);
let status = report;
let unreachable = false;
let fetchedAt = 0;
let asked = 0;
let timer;

const secondsSinceFetched = () => (Date.now() - fetchedAt) / 1000;

// None if the link names a model that is not there.
function chosenModel() {
  const { model: name } = choices();
  return name ? status.models.find((model) => model.name === name) : status.models[0];
}

// The address names the model on show, so that it stays as ranks change and a copied link opens it.
function pinModel(model) {
  if (report || !model || choices().model) return;
  const choice = new URLSearchParams({ ...choices(), model: model.name });
  history.replaceState(null, "", `#${choice}`);
}

// What the link asks for, or else the view in which the model's trouble shows.
function chosenView({ detail, opens_on: usual }) {
  const totals = detail.windows.filter(isTotal);
  const { wait = usual.wait, window = usual.window, class: name } = choices();
  const find = (wait, window) => totals.find((w) => w.wait === wait && w.window === window);
  const total = find(wait, window) ?? find(usual.wait, usual.window);
  const classes = Object.keys(total.curves);
  const className = [name, usual.class, classes[0]].find((name) => classes.includes(name));
  const missing = !find(wait, window)
    ? `window "${windowName({ wait, window })}"`
    : name && !Object.hasOwn(total.classes, name) && `class "${name}"`;
  return { totals, total, classes, className, missing };
}

function render() {
  document.body.classList.toggle("stale", unreachable || isFrozen(status));
  if (!status) return fill("notices", unreachable && notice("bad", "The monitor does not answer."));
  const model = chosenModel();
  pinModel(model);
  const view = model?.detail && chosenView(model);
  fill("notices", notices(status, unreachable), linkNotices(model, view));
  renderHeader();
  renderList(model);
  byId("verdict").hidden = !model;
  byId("model").hidden = !view;
  byId("pipeline").hidden = false;
  byId("content").classList.toggle("unsure", Boolean(model && isUnsure(model)));
  if (model) fill("verdict", verdict(model, view?.total, view?.className));
  if (view) renderModel(model, view);
  fill(
    "pipeline",
    element("h3", {}, "Pipeline health"),
    view && [modelHealth(model.detail, view.total, status.timed), element("h4", {}, "All models")],
    monitorHealth(status),
  );
}

function linkNotices(model, view) {
  const { model: name } = choices();
  return [
    name && !model && notice("warn", 'There is no model named "', named(name), '".'),
    view?.missing && notice("warn", `This model has no ${view.missing}, so another is shown.`),
    unreachable && model && !view && notice("plain", "This model's charts had not been fetched."),
  ];
}

function renderHeader() {
  fill("tally", tally(status.models));
  const firing = status.models.filter((model) => model.severity === "critical").length;
  const mark = unreachable || isFrozen(status) ? "(stale) " : firing ? `(${firing} firing) ` : "";
  document.title = report ? `auc-monitor: ${report.replay.file}` : `${mark}auc-monitor`;
  fill("as-of", timeLine(status));
  byId("about").hidden = !report;
  if (report) fill("about", element("h3", {}, "About this report"), facts(report.replay.about));
}

function renderList(chosen) {
  const wanted = byId("filter").value.toLowerCase();
  byId("list").hidden = status.models.length < (chosen ? 2 : 1);
  byId("filter").hidden = status.models.length < FILTER_FROM && !wanted;
  const entry = (model) =>
    link(
      { model: model.name },
      model === chosen,
      element("strong", {}, named(model.name)),
      model.auc === null ? quiet("no AUC") : element("strong", {}, fixed(model.auc)),
      element("span", { class: "badges" }, badges(model)),
      quiet(interval(model)),
    );
  const shown = status.models.filter((model) => model.name.toLowerCase().includes(wanted));
  fill(
    "models",
    shown.map((model) => element("li", {}, entry(model))),
  );
}

function renderModel(model, { totals, total, classes, className }) {
  const chosen = { ...choices(), model: model.name };
  const { windows, alerts } = model.detail;
  const options = (label, values, choice, current, text) =>
    values.length > 1 && [
      quiet(label),
      values.map((value) => link({ ...chosen, ...choice(value) }, value === current, text(value))),
    ];
  fill(
    "windows",
    options("Window", totals, ({ wait, window }) => ({ wait, window }), total, windowName),
  );

  const { time } = total.history;
  const reaches = (name, place) => time.at(-1) - time.at(place) <= RANGES[name];
  const isUseful = (name) => status.timed && reaches(name, -FEWEST_POINTS) && !reaches(name, 0);
  const ranges = Object.keys(RANGES).filter(isUseful);
  const range = ranges.includes(chosen.range) ? chosen.range : "all";
  fill(
    "ranges",
    options("Show", [...ranges, "all"], (range) => ({ range }), range, String),
  );
  draw("history", historyChart(total, totals, alerts, RANGES[range] ?? Infinity, status.timed));

  fill(
    "classes",
    options("Against the rest", classes, (name) => ({ class: name }), className, named),
  );
  byId("plots").hidden = !classes.length;
  for (const [id, [, chart]] of Object.entries(classes.length ? plots(total, className) : {})) {
    draw(id, chart);
  }
  fill(
    "tables",
    attributeCards(alerts, status.timed),
    streamTables(windows, total, className),
    alertsTable(alerts, status.timed),
    periodsTable(model, total.wait),
    otherFigures(total),
  );
}

// Only the model on show is fetched in detail, and only the latest request counts.
async function refresh() {
  clearTimeout(timer);
  const request = ++asked;
  const detail = choices().model || (status && chosenModel()?.name) || "";
  // Relative, for proxies, and without any password in the page's URL, which fetch would refuse.
  const url = new URL("api/status", location.origin + location.pathname);
  url.searchParams.set("detail", detail);
  const fresh = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((reply) => (reply.ok ? reply.json() : null))
    .catch(() => null);
  if (request !== asked) return;
  unreachable = !fresh;
  if (fresh) [status, fetchedAt] = [fresh, Date.now()];
  const lacksDetail = fresh && chosenModel() && !chosenModel().detail;
  timer = setTimeout(refresh, lacksDetail ? 0 : REFRESH_MS);
  render();
}

byId("plain").remove();
const update = report ? render : refresh;
addEventListener("hashchange", () => {
  render(); // at once, since the monitor may be slow to answer
  if (!report) refresh();
});
addEventListener("beforeprint", () => status && layOutPaper(status));
addEventListener("afterprint", clearPaper);
matchMedia("print").addEventListener("change", ({ matches }) =>
  matches && status ? layOutPaper(status) : clearPaper(),
);
byId("tables").addEventListener("change", ({ target }) => (location.hash = target.value));
byId("tables").addEventListener("click", ({ target }) => {
  if (target.id === "save") savePeriods(report ? report.models : [chosenModel()]);
});
document.addEventListener("visibilitychange", update);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update);
byId("filter").addEventListener("input", render);
update();
