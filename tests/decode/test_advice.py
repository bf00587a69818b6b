"""`check` names what hides a value, as `replay` does."""

import pytest

from monitor.commands.check.shapes import Shapes
from monitor.decode.decoder import Decoder
from monitor.decode.fields import Fields
from monitor.engine.batch import Reason
from monitor.engine.settings import Settings


@pytest.mark.parametrize(
    ("score", "cause"), [({"double": 0.9}, "the path score.double"), ("MC45Cg==", "in base64")]
)
def test_a_wrapped_score(score, cause):
    decoder, record = Decoder(Settings(), Fields()), {"score": score, "label": 1}
    [reason] = decoder.from_values([record], [0]).label.tolist()
    assert cause in Shapes(decoder).wrapped(record, Reason(reason))


def test_a_sentinel_is_found_across_batches():
    shapes = Shapes(decoder := Decoder(Settings(), Fields()))
    for scores in ([n / 10 for n in range(10)], [-999, -999]):
        records = [{"score": score, "label": 1} for score in scores]
        shapes.note(records, decoder.from_values(records, [0] * len(records)))
    [remark] = shapes.remarks()
    assert "The score -999 (2 of them)" in str(remark)
