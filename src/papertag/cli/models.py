"""The commands that make and inspect models: `train`, `info` and `update`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import papertag
from papertag.cli import options, paths, reports
from papertag.cli.options import argument, option, switch
from papertag.cli.terminal import log
from papertag.errors import PapertagError, format_count, format_examples

# For `train --help`. Importing the methods themselves would load numpy.
METHOD_SUMMARIES = {
    "auto": "Ranks labels by all the evidence there is. Start with this one.",
    "parabel": "Learns trees of linear classifiers from labelled papers.",
    "transformer": "Trains a Transformer from scratch on labelled papers.",
    "match": "Trains MATCH, a Transformer that also uses the taxonomy.",
    "oagbert": "Learns label trees on the vectors of a pretrained encoder.",
    "zeroshot": "Is auto with the papers' labels ignored.",
    "micol": "Adapts an encoder to the metadata of unlabelled papers.",
    "taxoclass": "Teaches itself a taxonomy from unlabelled papers.",
    "josh": "Embeds a small tree of topics with unlabelled papers' words.",
    "probe": "Asks a masked language model for labels, with no training.",
}


def train(
    out: options.ModelOut,
    papers: options.OptionalPapers = None,
    vocab: Annotated[
        Path | None,
        option("FILE", "Learn the labels of this vocabulary.  [default: those on the papers]"),
    ] = None,
    start: Annotated[
        Path | None,
        option("MODEL", "Adapt this model, without the papers that it was trained on.", "--from"),
    ] = None,
    method: Annotated[str, option("NAME", "Learn by one of the methods below.")] = "auto",
    use: Annotated[
        str | None,
        option(
            "LIST",
            "Use these kinds of metadata beside the text, or none.  "
            "[default: venue,authors,references]",
        ),
    ] = None,
    encoder: options.Encoder = None,
    settings: options.Settings = None,
    cite_papers: Annotated[
        bool, switch("--cite-papers", "Keep the papers' ids and titles, to name them in reasons.")
    ] = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
    skip_bad: options.SkipBad = False,
    language: options.Language = None,
    encoding: options.Encoding = None,
) -> None:
    """Learn a model from papers or from a vocabulary alone, or adapt a model to new papers."""
    papers = papers or []
    if not papers and start is not None:
        raise PapertagError("name the papers to adapt the model to")
    if not papers and vocab is None:
        raise PapertagError("name the papers to learn from, a --vocab, or both")
    paths.check_output_file(out, *papers, vocab, kind="model")
    reading = options.reading_arguments(encoding, columns, skip_bad, labels)
    training: Iterable[papertag.Paper] = paths.require_papers(*papers, **reading) if papers else ()
    start_model = papertag.load(start) if start else None
    if start_model is None:
        vocabulary = paths.choose_vocabulary(vocab, papers, encoding, language)
    else:  # a model has its vocabulary, so one that lies beside the papers is not looked for
        vocabulary = _read_release(vocab, start_model, encoding, language) if vocab else None
    replaces_model = out.is_file() and out.stat().st_size > 0
    if replaces_model and not start and method == "auto" and vocabulary is not None:
        training = papertag.Corpus(training)
        _refuse_to_lose_training(out, training, vocabulary)
    model = papertag.train(
        training,
        vocabulary,
        method=method,
        use=options.parse_metadata(use),
        encoder=encoder,
        settings=options.parse_settings(settings),
        seed=seed,
        threads=threads,
        checkpoints=paths.checkpoint_folder(out),
        cite_papers=cite_papers,
        start=start_model,
    )
    model.save(out)
    log.info("Saved the model to %s.", out)
    facts = model.info()
    if start_model and facts["held_out"] and facts["held_out"] == start_model.info()["held_out"]:
        log.info("The new papers are too few to measure it on, so it keeps its earlier cut-offs.")
    else:
        reports.show_held_out(facts["held_out"])
    _show_calibration(facts["calibration"])


def _show_calibration(calibration: Mapping[str, float] | None) -> None:
    """Say how far a model's probabilities can be trusted."""
    if not calibration:
        return
    basis = "other vocabularies"
    if calibration["papers"]:
        basis = format_count(int(calibration["papers"]), "tagged paper")
    log.info(
        "The scores are probabilities, calibrated on %s. On average they may be off by %.2f.",
        basis,
        max(calibration["margin"], 0.01),
    )


def _refuse_to_lose_training(
    out: Path, papers: "papertag.Corpus", vocabulary: "papertag.Vocabulary"
) -> None:
    """Refuse to replace a supervised model with a zero-shot one because no labels were found."""
    from papertag.data.gold import gold_labels, has_labels
    from papertag.storage import model_file

    if has_labels(papers) or any(paper.rejected for paper in papers):
        return
    labelled_by_keywords, _ = gold_labels(papers, vocabulary)
    if has_labels(labelled_by_keywords):
        return
    if model_file.read_state(out)["training"]["papers_per_label"].any():
        raise PapertagError(
            f"no paper has labels, and {out} is a model that learnt from labelled papers. Name the "
            "field that holds the labels with --labels, choose another --out, or give "
            "--method zeroshot to replace the model with one from the vocabulary alone"
        )


def info(
    model: Annotated[Path, argument("MODEL", "Describe this file: any model, or an index.")],
    as_json: options.Json = False,
) -> None:
    """Show how a model was trained, or what an index holds."""
    from papertag.storage import model_file

    kind = model_file.kind_of(model)
    if kind == model_file.INDEX:
        facts = papertag.load_index(model).info()
    elif kind == model_file.ANSWERER:
        facts = papertag.load_qa(model).info()
    else:
        facts = papertag.load(model).info()
    facts["format"] = model_file.format_of(model)  # what is in memory has today's
    if as_json:
        reports.show_json(facts)
    else:
        held_out = facts.pop("held_out", None)
        reports.show_facts(facts)
        reports.show_held_out(held_out)


def update(
    model: options.ModelFile,
    vocab: Annotated[Path, option("FILE", "Read the vocabulary's new release from this file.")],
    out: options.ModelOut,
    as_json: options.Json = False,
    language: options.Language = None,
    encoding: options.Encoding = None,
) -> None:
    """Move a model to a new release of its vocabulary."""
    paths.check_output_file(out, vocab, kind="model")
    trained = papertag.load(model)
    updated, changes = trained.update(_read_release(vocab, trained, encoding, language))
    updated.save(out)
    log.info("Saved the model to %s.", out)
    if as_json:
        reports.show_json(asdict(changes))
    else:
        reports.show_facts({change: _format_labels(ids) for change, ids in asdict(changes).items()})


def _read_release(
    vocab: Path, model: "papertag.Model", encoding: str | None, language: str | None
) -> "papertag.Vocabulary":
    """Without a `language`, the labels stay in the model's, if the file can be read again in it."""
    release = papertag.read_vocabulary(vocab, encoding=encoding, language=language)
    model_language = model.vocabulary.language
    if not language and vocab.is_file() and _can_switch_language(release, model_language):
        return papertag.read_vocabulary(vocab, encoding=encoding, language=model_language)
    return release


def _can_switch_language(vocabulary: "papertag.Vocabulary", language: str | None) -> bool:
    """Whether the labels are not named in this language now, but could be."""
    if not language or vocabulary.language == language:
        return False
    return vocabulary.language is None or any(language in label.names for label in vocabulary)


def _format_labels(ids: list[str]) -> str:
    return f"{format_count(len(ids), 'label')}: {format_examples(ids, 5)}" if ids else "none"
