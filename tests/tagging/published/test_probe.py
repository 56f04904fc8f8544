import pytest

import papertag
from papertag import Label, Paper, PapertagError, Vocabulary
from tests import planted, quick, tiny


def train(vocabulary=None, **settings):
    return quick.train((), vocabulary or planted.vocabulary(), method="probe", settings=settings)


def scores(model, title, abstract=None, **options):
    return {
        tag.id: tag.score for tag in model.tag([Paper("1", title, abstract)], **options)[0].tags
    }


def test_an_encoder_without_a_head_is_refused_with_the_ways_out():
    ways = r"masked-LM head.*oagbert-v2.*hub BERT.*encoder train --recipe oagbert"
    with pytest.raises(PapertagError, match=ways):
        papertag.train(vocabulary=planted.vocabulary(), method="probe", encoder=quick.encoder())


def test_few_labels_are_scored_whole_and_many_by_their_shortlist():
    whole = scores(train(candidates=7, prior="model"), "botany, ecology")
    model = train(candidates=6, prior="model")
    assert len(whole) == 7
    expected = {label: whole[label] for label in ("T1", "T4")}
    assert scores(model, "botany, ecology") == pytest.approx(expected, abs=1e-5)
    assert len(scores(model, "botany, ecology", exclude=["T0"])) == 6
    assert len(scores(train(candidates=1), "botany, ecology")) == 1


def test_the_abstract_is_read_on_request_or_for_want_of_a_title():
    model, both = train(), train(abstract=True)
    assert scores(model, "botany", "ecology") == scores(model, "botany")
    assert scores(model, None, "ecology") == scores(model, "ecology")
    assert scores(both, "botany", "ecology") == scores(model, "botany ecology")
    assert scores(both, "botany", "ecology") != scores(model, "botany")


def test_totals_are_divided_by_a_power_of_the_length():
    raw, mean = (scores(train(length_power=power, prior="model"), "botany") for power in (0, 1))
    assert mean["T1"] == raw["T1"]
    assert 1 / raw["science"] - 1 == pytest.approx(2 * (1 / mean["science"] - 1), rel=1e-4)


def test_names_that_the_encoder_cannot_spell_are_reported(caplog):
    model = train(Vocabulary([Label("a", "botany"), Label("b", "zzz")]))
    assert "cannot spell 1 name" in caplog.text
    assert list(scores(model, "botany zzz")) == ["a"]


@pytest.mark.parametrize("candidates", [1, 20])
def test_a_new_label_can_be_suggested(candidates):
    model = train(planted.vocabulary(planted.TOPICS[:3]), candidates=candidates)
    assert "T5" in scores(model.update(planted.vocabulary())[0], "forestry")


def test_a_name_that_the_model_likes_after_any_text_gains_nothing_by_that():
    def favouring_forestry(prior):
        model = train(prior=prior)
        model._tagger._prober.encoder.network.head.bias.data[tiny.PIECES.index("forestry")] += 50
        return next(iter(scores(model, "botany")))

    assert (favouring_forestry("model"), favouring_forestry("shortlist")) == ("T5", "T1")


def test_named_labels_stay_above_those_that_fill_the_shortlist():
    labels = [Label(name, name, description="filler1") for name in planted.TOPICS]
    found = scores(train(Vocabulary(labels), candidates=3), "filler1 botany", "forestry")
    assert [score > 0.5 for score in found.values()] == [True, True, False]
    assert list(found)[:2] == ["botany", "forestry"]
