// The tables under the charts, and the health of the pipeline.

const MOST_ROWS = 8;

const isTotal = (stream) => !stream.version && !stream.segment;

const standsOut = (stream) => stream.alert === "firing" && !stream.with_total;

function worstFirst(a, b) {
  return standsOut(b) - standsOut(a) || (a.auc ?? 2) - (b.auc ?? 2);
}

// "Healthy" would say too much of a stream that is watched in vain, or that was never any good.
function streamState({ alert, band, blind, retired, canary, with_total }) {
  if (retired !== null) return "retired";
  if (with_total) return "down with the total";
  if (alert !== "healthy") return alert;
  if (blind) return "blind";
  if (canary && canary.upper < 0) return "worse";
  return band in BAND_TONES && BAND_TONES[band] !== "good" ? "no drop" : alert;
}

const STREAM_COLUMNS = {
  AUC: (stream) => fixed(stream.auc),
  "95% interval": (stream) =>
    stream.lower !== null && [
      unbroken(interval(stream)),
      stream.widened && below(`widened ${stream.widened.toFixed(1)} times`),
    ],
  baseline: (stream) => fixed(stream.baseline),
  pairs: (stream) => count(pairsIn(stream)),
  band: (stream) => stream.band !== undefined && bandBadge(stream.band),
  alert: (stream) => [
    alertBadge(streamState(stream)),
    stream.shadow_pairs > 0 && below(`${count(stream.shadow_pairs)} pairs as a shadow`),
    stream.retired !== null && below(unbroken(moment(stream.retired, status.timed))),
  ],
};

// A table that shows its first rows, until the reader asks for all or prints it.
function folded(title, rows, columns, remark, most = MOST_ROWS) {
  if (rows.length <= most || isOnPaper()) return table(rows, columns, remark);
  const isOpen = choices().open === title;
  const toggle = link(
    { ...choices(), open: isOpen ? "" : title },
    false,
    isOpen ? "Show fewer" : `Show all ${rows.length}`,
  );
  return [
    table(isOpen ? rows : rows.slice(0, most), columns, remark),
    element("p", { class: "choices" }, toggle),
  ];
}

const foldedTable = (title, rows, columns, remark) =>
  rows.length > 0 && card(title, folded(title, rows, columns, remark));

function otherFigures(total) {
  const decided = total.threshold === null ? "" : ` at ${total.threshold}`;
  const figures = facts({
    "within groups (GAUC)": fixed(total.gauc),
    "window in groups of both classes": total.gauc !== null && percent(total.gauc_coverage),
    "one-vs-one AUC": fixed(total.ovo_auc),
    Gini: fixed(total.gini),
    KS: fixed(total.ks),
    [`precision${decided}`]: fixed(total.precision),
    [`recall${decided}`]: fixed(total.recall),
    [`accuracy${decided}`]: fixed(total.accuracy),
    "majority accuracy": total.accuracy !== null && fixed(total.majority_accuracy),
    "Brier score": fixed(total.brier),
    "log loss": fixed(total.log_loss),
    "normalised entropy": fixed(total.normalized_entropy),
    "interval widened":
      total.widened && `${total.widened.toFixed(1)} times: rows are alike, or the AUC moved`,
  });
  return total.auc !== null && card("More figures", figures);
}

function againstChampion({ canary }) {
  if (!canary) return "";
  const range = `${signed(canary.lower)} to ${signed(canary.upper)}`;
  const how = canary.paired ? "paired" : "unpaired";
  return [
    `${signed(canary.difference)} in AUC `,
    quiet(`(${range}) against `, named(canary.champion), `, ${how}`),
  ];
}

function alertSubject(alert) {
  const parts = [
    alert.version && ["version ", named(alert.version)],
    alert.segment && named(alert.segment),
    alert.measure === "gauc" && "within groups",
    alert.class && ["class ", named(alert.class)],
  ].filter(Boolean);
  return [ALERT_KINDS[alert.kind], parts.map((part) => [", ", part])];
}

function weightiestFirst(a, b) {
  const pages = (alert) => alert.kind === "auc_drop" && isTotal(alert);
  const isOpen = (alert) => alert.outcome === "firing";
  return pages(b) - pages(a) || isOpen(b) - isOpen(a) || b.began_at - a.began_at;
}

function alertsTable(alerts, timed) {
  const wouldHave = (alert) => !report && !alert.told && alert.alerted_at !== null;
  const at = (time) => unbroken(moment(time, timed));
  const columns = {
    alert: alertSubject,
    wait: (alert) => alert.kind !== "score_drift" && alert.wait,
    began: (alert) => alert.kind !== "score_drift" && at(alert.began_at),
    [report ? "would have told" : "told"]: (alert) => [
      wouldHave(alert) && "would have told ",
      at(alert.alerted_at) || "not recorded",
      alert.gained > 0 && below(`${duration(alert.gained)} sooner`),
    ],
    outcome: (alert) => [alertBadge(alert.outcome), below(at(alert.cleared_at))],
    "AUC in the drop": (alert) => fixed(alert.dropped_auc),
    baseline: STREAM_COLUMNS.baseline,
  };
  const remark = ({ cause, labels, calibration_ratio: ratio, usual_calibration_ratio: usual, accepted_psi }) =>
    [
      ratio && `Predicted over observed: ${brief(ratio)}, where ${brief(usual)} is usual.`,
      accepted_psi && `The shift, of PSI ${accepted_psi.toFixed(2)}, lasted and became the norm.`,
      cause,
      labels && `Labels: ${labels}.`,
    ].filter(Boolean).join(" ");
  return foldedTable("Alerts", [...alerts].sort(weightiestFirst), columns, remark);
}

// With a class, the versions and segments have its figures. Their bands and intervals are the mean's.
function inClass(stream, className) {
  if (!Object.hasOwn(stream.classes, className)) return stream;
  const own = stream.classes[className];
  const with_total = stream.with_total && own.alert === "firing";
  return { ...stream, ...own, with_total, lower: null, band: undefined, canary: null };
}

function streamTables(windows, total, className = "") {
  const alike = windows
    .filter((w) => w.wait === total.wait && w.window === total.window)
    .map((stream) => inClass(stream, className));
  const heading = Object.hasOwn(total.classes, className) ? `AUC of ${className}` : "AUC";
  const { AUC, ...others } = STREAM_COLUMNS;
  const columns = { [heading]: AUC, ...others };
  const classes = Object.entries(total.classes).map(([name, figures]) => ({ name, ...figures }));
  const versions = alike.filter((stream) => stream.version);
  const segments = alike.filter((stream) => stream.segment);
  const latest = (version) => version.retired ?? Number.MAX_SAFE_INTEGER;
  const titled = (title) => (isOnPaper() ? `${title}: ${windowName(total)}` : title);
  return [
    foldedTable(titled("Classes"), classes.sort(worstFirst), {
      class: (row) => named(row.name),
      "AUC against the rest": (row) => fixed(row.auc),
      baseline: STREAM_COLUMNS.baseline,
      pairs: (row) => count(row.pairs),
      alert: (row) => STREAM_COLUMNS.alert({ ...total, ...row }),
    }),
    foldedTable(
      titled("Versions"),
      versions.sort((a, b) => standsOut(b) - standsOut(a) || latest(b) - latest(a)),
      { version: (stream) => named(stream.version), ...columns },
      againstChampion,
    ),
    foldedTable(titled("Segments"), segments.sort(worstFirst), {
      segment: (stream) => named(stream.segment),
      ...columns,
    }),
  ];
}

function modelHealth({ pipeline: model, scores: [scores] }, total, timed) {
  const wait = model.waits.find(({ wait }) => wait === total.wait);
  return facts({
    predictions: count(model.predictions),
    counted: count(wait.labelled + wait.assumed_negative),
    waiting: wait.wait && count(wait.waiting),
    "recently labelled": percent(wait.coverage),
    "recent labels late": wait.wait && percent(model.late_share),
    [wait.wait ? "no label within the wait" : "no label"]: countIfAny(wait.unlabelled),
    "labels that came late": countIfAny(model.labels.late),
    "taken as negative": countIfAny(wait.assumed_negative),
    "left out for a gap": countIfAny(wait.in_gap),
    duplicates: countIfAny(model.duplicates),
    "repeats with another score": countIfAny(model.conflicting_duplicates),
    "versions or segments past a limit": countIfAny(
      model.version_overflow + model.segment_overflow,
    ),
    "predictions with too many attributes": countIfAny(model.attribute_overflow),
    "versions or segments watched but not shown": countIfAny(model.hidden_slices),
    "last prediction": moment(model.last_prediction, timed),
    "last label": wait.wait && moment(model.last_label, timed),
    "score drift (PSI)": fixed(scores.psi),
    "earlier shift, now the norm (PSI)": fixed(scores.accepted_psi),
    "AUC estimated from scores alone": fixed(scores.estimated_auc),
  });
}

function monitorHealth(status) {
  const { pipeline, replay, timed } = status;
  const source = pipeline.trouble ? "cannot be read" : pipeline.ready ? "caught up" : "catching up";
  const live = {
    source: badge(pipeline.trouble ? "bad" : pipeline.ready ? "good" : "warn", source),
    "messages to read": count(pipeline.lag),
    "figures as of": pipeline.clock !== null && !replay && asOf(status),
  };
  const rejects = pipeline.rejected.map(({ count: number, reason, meaning, last }) =>
    notice(
      replay ? "warn" : "plain",
      `${count(number)} rejected (${reason})`,
      !replay && last !== null && `, the last at ${moment(last, timed)} UTC`,
      `: ${meaning}.`,
    ),
  );
  const counts = {
    rejected: count(sum(pipeline.rejected.map((reject) => reject.count))),
    "unmatched labels": count(pipeline.unmatched_labels + pipeline.labels_before_history),
    "labels too late to match": countIfAny(pipeline.labels_too_late),
    restamped: countIfAny(pipeline.restamped_past + pipeline.restamped_future),
    "dropped past a limit": countIfAny(pipeline.model_overflow + pipeline.id_overflow),
    "gaps in the topics": countIfAny(sum(Object.values(pipeline.gaps))),
  };
  const notes = replay?.notes.map((note) => element("p", { class: "quiet" }, note));
  const error = pipeline.trouble && element("p", { class: "quiet" }, `Last error: ${pipeline.trouble}`);
  return [facts({ ...(replay ? {} : live), ...counts }), error, rejects, notes];
}
