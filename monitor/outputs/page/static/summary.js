// What is said first: of the monitor, of all its models, and of one.

const NOTABLE_SHARE = 0.01; // of rejected rows, beside the predictions
const MOST_ALIKE = 3; // findings of one name
const NOTABLE_AGE = MINUTE;
const SEVERITY_TONES = { critical: "bad", warning: "warn" };
const RAW_ERROR = /Error|Errno|Exception|[<[]/;
const TALLIES = {
  firing: "firing",
  blind: "blind",
  silent: "silent",
  held: "held",
  warning: "with a warning",
};

const isFrozen = (status) => Boolean(status && (status.stuck || !status.pipeline.ready));
const isUnsure = (model) => Boolean(model.blind) || ["silent", "firing"].includes(model.state);

function tally(models) {
  const parts = Object.entries(TALLIES).map(([state, words]) => {
    const { length } = models.filter((model) => model.state === state);
    return length > 0 && `${count(length)} ${words}`;
  });
  return [plural(models.length, "model"), ...parts.filter(Boolean)].join(", ");
}

// How old the figures are. It is the one age that the page gives, whatever has held them up.
function asOf({ age, pipeline }) {
  const { day, second } = utc(pipeline.clock);
  const old = age === null ? "" : `, ${duration(age + secondsSinceFetched())} ago`;
  return `${day} ${second} UTC${old}`;
}

function timeLine(status) {
  const { replay, timed, pipeline } = status;
  if (replay) return ["Replay of ", named(replay.file), timed && ". Times are UTC"];
  if (pipeline.clock === null) return "";
  return pipeline.simulated
    ? `A demo, on a simulated clock that runs a minute a second: ${asOf(status)}`
    : `Figures as of ${asOf(status)}`;
}

function troubleInWords({ trouble, lacks_schema, doubts_clock }) {
  const what = doubts_clock ? "tell the time" : lacks_schema ? "get a schema" : "read from Kafka";
  // The client's own words follow the cause, if that is known. They are left to the last card.
  const cause = RAW_ERROR.test(trouble) ? trouble.split(": ")[0] : trouble;
  return `Cannot ${what}${RAW_ERROR.test(cause) ? "" : `: ${cause}`}.`;
}

function ageNotice(status, unreachable) {
  const { pipeline, stuck, age } = status;
  const told = (tone, why) =>
    notice(tone, why, pipeline.clock !== null && ` These figures are of ${asOf(status)}.`);
  if (unreachable) return told("bad", "The monitor does not answer.");
  if (stuck) return told("bad", "The consumer is stuck.");
  if (pipeline.trouble) return told("bad", troubleInWords(pipeline));
  if (!pipeline.ready) {
    const held = pipeline.open_transaction ? " An open transaction holds the clock." : "";
    return told("warn", `Catching up, with ${plural(pipeline.lag, "message")} to go.${held}`);
  }
  const waits = `Counting waits ${duration(pipeline.lateness)} for events that reach Kafka late.`;
  return age > NOTABLE_AGE && told("plain", waits);
}

// A live monitor has a finding while rejects go on. Old ones matter here only if they are all.
function rejectsNotice({ pipeline, replay, models }) {
  const rejected = sum(pipeline.rejected.map((reject) => reject.count));
  if (!rejected || (!replay && models.length)) return null;
  const [commonest] = [...pipeline.rejected].sort((a, b) => b.count - a.count);
  const size = replay ? replay.rejects : plural(rejected, "message");
  return notice(
    rejected < NOTABLE_SHARE * sum(models.map((model) => model.predictions)) ? "plain" : "warn",
    `Rejected, and so in none of these figures: ${size}. Most often, ${commonest.meaning}.`,
  );
}

function notices(status, unreachable) {
  const { pipeline, models, replay } = status;
  return [
    ageNotice(status, unreachable),
    findingNotices(""),
    pipeline.gap_ends !== null &&
      notice("warn", "Labels are missing from Kafka, so some predictions are left out."),
    replay?.uncounted && notice("warn", replay.uncounted),
    replay?.doubts.map((doubt) => notice("warn", doubt)),
    rejectsNotice(status),
    !models.length &&
      notice("plain", `No AUC${replay ? "." : " yet: waiting for the first prediction."}`),
  ];
}

const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? element("code", {}, part) : part));

// Of one model, or with "" of the monitor. Those that another explains are only named.
function findingNotices(model) {
  const own = status.findings.filter((finding) => finding.model === model);
  const shown = ({ name, severity, since, summary, advice }) =>
    element(
      "div",
      { class: `notice finding ${SEVERITY_TONES[severity]}` },
      element("p", {}, summary),
      element("p", { class: "advice" }, withCode(advice)),
      quiet(element("strong", {}, name), `, ${severity}, since ${moment(since, status.timed)}`),
    );
  const ofOneKind = ([, alike]) => {
    const more = alike.length > MOST_ALIKE && notice("plain", `And ${alike.length - MOST_ALIKE} more.`);
    return [alike.slice(0, MOST_ALIKE).map(shown), more];
  };
  const explained = groupBy(own.filter((each) => each.explained_by), (each) => each.explained_by);
  const names = (alike) => [...new Set(alike.map((each) => each.name))].join(", ");
  return [
    [...groupBy(own.filter((each) => !each.explained_by), (each) => each.name)].map(ofOneKind),
    [...explained].map(([by, alike]) => quiet(`${by} also explains ${names(alike)}.`)),
  ];
}

// Green is for a model with nothing wrong, however high its AUC.
function badges(model, { auc, band } = model) {
  const isMuted = model.state !== "healthy" && BAND_TONES[band] === "good";
  const state = alertBadge(model.state, model.severity === "critical" ? "bad loud" : undefined);
  return [state, auc !== null && (isMuted ? badge("plain", band) : bandBadge(band))];
}

function calibrationLine(total) {
  const range = span(total.calibration_ratio_lower, total.calibration_ratio_upper, brief);
  const usual = total.usual_calibration_ratio ? `, and usually ${brief(total.usual_calibration_ratio)}` : "";
  return (
    `It predicts ${rate(total.mean_score)} positives and sees ${rate(total.positive_rate)}.` +
    ` That is a ratio of ${brief(total.calibration_ratio)} (${range})${usual}.`
  );
}

// The headline of a model, for one of its windows or else for the one that stands for it.
function verdict(model, shown = model, className = "") {
  const ofClass = shown.classes?.[className];
  const figure = shown.auc !== null && [
    quiet("AUC "),
    element("strong", {}, fixed(shown.auc)),
    quiet(` ${interval(shown)}${shown.widened ? ", widened" : ""} · ${windowName(shown)}`),
    ofClass?.auc && quiet(" · class ", named(className), ` ${fixed(ofClass.auc)}`),
  ];
  return [
    element(
      "div",
      { class: "heading" },
      element("h2", {}, named(model.name)),
      badges(model, shown),
      element("p", { class: "figure" }, figure),
    ),
    element("p", { class: "summary" }, shown.summary),
    shown.calibration_ratio && element("p", { class: "quiet calibration" }, calibrationLine(shown)),
    findingNotices(model.name),
    model.remarks.map((remark) => notice(report ? "warn" : "plain", remark)),
  ];
}
