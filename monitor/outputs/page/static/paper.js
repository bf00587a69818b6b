// What is printed: every model and every row, with charts drawn in light colours at the paper's
// own size. It is laid out when printing begins, whatever the window shows.

const WIDE = { width: 700, height: 280 };
const SMALL = { width: 335, height: 200 };
const SHARP_UP_TO = 30; // models; the canvases of more would take too much memory
const GLOSSARY = {
  AUC: "The chance that a random positive outranks a random negative. A tie counts half.",
  "95% interval":
    "How far chance could have moved the AUC. It is widened where rows are alike, as those of one user are, or where the AUC moved among them, and then says so. It leaves out any bias in the labels.",
  PSI: "How far a period's scores are from the first period's, over the deciles of those. From 0.25 a shift counts as large.",
  "exact 95%": "The Clopper-Pearson interval of the observed rate. A prediction outside it is off by more than chance, if the rows are independent.",
  pair: "A prediction with the latest label that it had within the wait.",
  "early look": "The AUC after a shorter wait. It lacks the slower labels, so it has no band.",
  "began, told":
    "When a drop is estimated to have begun, and when its alert would reach someone. An early look may tell sooner than the full wait.",
  retired: "A version or segment that stopped making predictions, or an alert that a new config started afresh. Its drop was not seen to end.",
};

const paperCharts = [];

function clearPaper() {
  for (const chart of paperCharts.splice(0)) chart.destroy();
  byId("paper").replaceChildren();
}

function layOutPaper(status) {
  if (byId("paper").hasChildNodes()) return;
  const { models, replay } = status;
  document.documentElement.classList.add("on-paper");
  const prose = (title, values) => element("div", { class: "about" }, card(title, facts(values)));
  fill(
    "paper",
    replay && prose("About this report", replay.about),
    overview(models),
    card(replay ? "Rows" : "Pipeline health", monitorHealth(status)),
    prose("Terms", GLOSSARY),
    models.filter((model) => model.detail).map((model) => chapter(model, status)),
  );
  document.documentElement.classList.remove("on-paper");
}

function overview(models) {
  const columns = {
    model: (model) => named(model.name),
    window: windowName,
    AUC: STREAM_COLUMNS.AUC,
    "95% interval": STREAM_COLUMNS["95% interval"],
    state: (model) => element("span", { class: "badges" }, badges(model)),
  };
  const remark = (model) => [model.summary, ...model.warnings].join(" ");
  return foldedTable("Models, worst first", models, columns, remark);
}

function chapter(model, { models, timed }) {
  const { windows, alerts } = model.detail;
  const totals = windows.filter(isTotal);
  const main = totals.find(({ wait, window }) => wait === model.wait && window === model.window);
  // Each wait in the headline's window, the longest first.
  const waits = totals.filter((total) => total.window === main.window).reverse();
  const classes = Object.keys(main.curves);
  const figure = (title, chart, size) => {
    const canvas = chart.datasets && element("canvas", size);
    if (canvas) {
      const { options, ...rest } = configured(chart);
      const devicePixelRatio = models.length > SHARP_UP_TO ? 1 : 3;
      const still = { ...options, responsive: false, events: [], devicePixelRatio };
      paperCharts.push(new Chart(canvas, { ...rest, options: still }));
    }
    return card(title, canvas, element("p", { class: "quiet" }, chart.note));
  };
  const overTime = (total) =>
    figure(
      `AUC over time${total.wait && `: wait ${total.wait}`}`,
      historyChart(total, totals, alerts, Infinity, timed),
      WIDE,
    );
  // There is one calibration, however many classes there are.
  const ofClass = (name, place) => {
    const { calibration, ...own } = plots(main, name);
    const titled = ([title, chart]) =>
      figure([title, classes.length > 1 && [": ", named(name)]], chart, SMALL);
    return [Object.values(own).map(titled), place === classes.length - 1 && figure(...calibration, SMALL)];
  };
  return element(
    "article",
    { class: isUnsure(model) ? "unsure" : "" },
    element("section", { class: "card" }, verdict(model)),
    waits.map(overTime),
    totals.length > 1 && foldedTable("Windows", totals, { window: windowName, ...STREAM_COLUMNS }),
    alertsTable(alerts, timed) || card("Alerts", element("p", {}, "None fired.")),
    attributeCards(alerts, timed),
    waits.map((total) => [streamTables(windows, total), periodsTable(model, total.wait)]),
    element("div", { class: "plots" }, classes.map(ofClass)),
    otherFigures(main),
    card("Predictions and labels", modelHealth(model.detail, main, timed)),
  );
}
