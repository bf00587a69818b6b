"""What fields and their values are usually called. Names are single words, without a plural s."""

import re

SCORES = {"score", "probability", "probabilitie", "proba", "prob", "p", "pd", "risk", "propensity"}
LIKE_SCORES = {
    "prediction",
    "pred",
    "predicted",
    "output",
    "confidence",
    "likelihood",
    "logit",
    "point",
}
INPUTS = {"feature", "input", "instance", "attribute"}
NO_SCORES = {"threshold", "cutoff", "latency", "duration", "weight", "version", "id", "shape"}

LABELS = {"label", "outcome", "verdict", "target", "truth", "actual", "true", "y"}
FLAGS = {"is", "has", "flag"}
LIKE_LABELS = {"result", "status", "class", "decision", "confirmed", *FLAGS}
PREDICTED = {"pred", "predicted", "prediction", "hat"}

KINDS = {"type", "event", "kind", "op", "action", "datatype"}  # of message
MODELS = {"model", "ranker", "inferenceservicename", "modelid", "classifier"}
VERSIONS = {"version", "build", "revision"}
AROUND_MODELS = {
    "name",
    "id",
    "ce",
    "ml",
    "meta",
    "metadata",
    "data",
    "payload",
    "message",
    "response",
}
OWNERS = {"user", "customer", "session", "device", "visitor", "email"}  # of several predictions

POSITIVE = re.compile(
    r"(fraud|bad$|churn|default|spam|click|tap$|conver|purchas|install|chargeback|positive$|y$|t$)"
)
NEGATIVE = re.compile(r"(legit|good$|ham$|genuine|negative$|not?[ _-]?(?=fraud|spam)|n$|f$)")
PENDING = re.compile(r"(pending|unknown|open|tbd|undecided|in.?progress|n/?a|none|null)$")
STOPPED = re.compile(r"(block|declin|reject|den[iy])")  # as a decision on a payment or a loan
