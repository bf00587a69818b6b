// What is said first: of the monitor, of all its models, and of one.

const NOTABLE_SHARE = 0.01; // of rejected events, beside the predictions
const RAW_ERROR = /Error|Errno|Exception|[<[]/;
const TALLIES = {
  firing: "firing",
  blind: "blind",
  silent: "silent",
  held: "held",
  warning: "with a warning",
};

const isFrozen = (status) => Boolean(status?.stuck || status?.pipeline.trouble);
const isUnsure = (model) => Boolean(model.blind) || model.state === "silent";

function tally(models) {
  const parts = Object.entries(TALLIES).map(([state, words]) => {
    const { length } = models.filter((model) => model.state === state);
    return length > 0 && `${count(length)} ${words}`;
  });
  return [plural(models.length, "model"), ...parts.filter(Boolean)].join(", ");
}

function asOf(status, unreachable) {
  const { replay, timed, pipeline, taken_at: taken } = status;
  if (replay) return ["Replay of ", named(replay.file), timed && ". Times are UTC"];
  if (isFrozen(status) || !pipeline.ready) {
    return pipeline.clock !== null && `Figures as of ${moment(pipeline.clock, true)} UTC`;
  }
  return `${unreachable ? "Last updated" : "Updated"} ${utc(taken).day} ${utc(taken).second} UTC`;
}

function troubleInWords({ trouble, lacks_schema, doubts_clock, clock, clock_lag }) {
  const what = doubts_clock ? "tell the time" : lacks_schema ? "get a schema" : "read from Kafka";
  // The client's own words follow the cause, if that is known. They are left to the last card.
  const clauses = trouble.split(": ");
  const cause = RAW_ERROR.test(trouble) ? clauses[0] : trouble;
  const age = clock_lag === null ? "" : `, ${duration(clock_lag)} ago`;
  return [
    `Cannot ${what}${RAW_ERROR.test(cause) ? "" : `: ${cause}`}. `,
    clock !== null && `These figures stopped at ${moment(clock, true)} UTC${age}.`,
  ];
}

function rejectsNotice({ pipeline, replay, models }) {
  const rejected = sum(pipeline.rejected.map((reject) => reject.count));
  const predictions = sum(models.map((model) => model.predictions));
  if (!rejected || (!replay && rejected < NOTABLE_SHARE * predictions)) return null;
  const [commonest] = [...pipeline.rejected].sort((a, b) => b.count - a.count);
  const size = replay
    ? replay.rejects
    : `${plural(rejected, "message")}, beside ${plural(predictions, "usable prediction")}`;
  return notice(
    rejected < NOTABLE_SHARE * predictions ? "plain" : "warn",
    `Rejected, and so in none of these figures: ${size}. Most often, ${commonest.meaning}.`,
  );
}

function notices(status, unreachable) {
  if (unreachable) {
    const last = moment(status.taken_at, true);
    return notice("bad", `The monitor does not answer. These figures are its last, of ${last} UTC.`);
  }
  const { pipeline, models, stuck, replay } = status;
  const behind = !pipeline.ready && !pipeline.trouble;
  return [
    stuck && notice("bad", "The consumer is stuck, so these figures are not moving."),
    pipeline.trouble && notice("bad", troubleInWords(pipeline)),
    behind &&
      notice(
        "warn",
        `Catching up, with ${plural(pipeline.lag, "message")} to go, so these figures are of the past. `,
        pipeline.open_transaction && "An open transaction holds the clock.",
      ),
    pipeline.gap_ends !== null &&
      notice("warn", "Labels are missing from Kafka, so some predictions are left out."),
    replay?.uncounted && notice("warn", replay.uncounted),
    replay?.doubts.map((doubt) => notice("warn", doubt)),
    rejectsNotice(status),
    !models.length &&
      notice("plain", `No AUC${replay ? "." : " yet: waiting for the first prediction."}`),
  ];
}

// Green is for a model with nothing wrong, however high its AUC.
function badges(model, { auc, band } = model) {
  const isMuted = model.state !== "healthy" && BAND_TONES[band] === "good";
  return [alertBadge(model.state), auc !== null && (isMuted ? badge("plain", band) : bandBadge(band))];
}

// The headline of a model, for one of its windows or else for the one that stands for it.
function verdict(model, shown = model, className = "") {
  const ofClass = shown.classes?.[className];
  const figure = shown.auc !== null && [
    quiet("AUC "),
    element("strong", {}, fixed(shown.auc)),
    quiet(` ${interval(shown)} · ${windowName(shown)}`),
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
    model.cause && element("p", { class: "cause" }, model.cause),
    model.warnings.map((warning) => notice("warn", warning)),
  ];
}
