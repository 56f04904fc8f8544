"""`train_encoder`: from papers to a new encoder's folder, by one of `papertag.neural.recipes`.

It lies outside that package so that every public name can be imported without torch.
"""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module

from papertag.data.corpus import frame_of, metadata_kinds
from papertag.data.gold import has_labels, labels_on, without_partial_reviews
from papertag.data.vocabulary import Vocabulary, to_bytes
from papertag.encoders.origin import find_encoder
from papertag.errors import PapertagError
from papertag.io.inputs import PapersLike, as_corpus
from papertag.io.source import PathLike
from papertag.runtime import limit_torch, thread_count
from papertag.settings import check_seed
from papertag.storage.atomic import check_new_folder, creating_folder
from papertag.storage.checkpoints import checkpoints_in


def train_encoder(
    papers: PapersLike,
    out: PathLike,
    *,
    recipe: str,
    encoder: PathLike | None = None,
    vocabulary: Vocabulary | None = None,
    use: Sequence[str] | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    threads: int | None = None,
) -> None:
    """Adapt a pretrained encoder to the papers, and save it in a folder. Needs the `neural` extra.

    Args:
        papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
        out: A new or empty folder. It appears only when it is whole, and can then be given
            wherever an `encoder` is taken.
        recipe: How to train: "specter", "scincl", "linkbert", "scimult", "unipr" or "oagbert".
        encoder: The hub name or the folder of the encoder to start from. The default is MiniLM.
        vocabulary: The names and descriptions of the papers' labels. Only "scimult" and "unipr"
            learn from labels, and take one.
        use: The kinds of metadata to learn from. The default is all that the recipe can use:
            "venue" and "authors" for "oagbert", and "references" for the others.
        settings: Changes to the recipe's settings, by name. docs/reference/settings.md lists them.
        seed: The seed of all random choices.
        checkpoints: A folder in which progress is saved. If training is stopped, the same call
            resumes it.
        threads: The most cores to use. The default is all.

    Example:
        >>> papers = ["Mosses of the Alps", "Lichens on old walls", "Ferns in deep shade"]
        >>> papertag.train_encoder(papers, "botany", recipe="unipr")  # doctest: +SKIP
        >>> vectors = dict(papertag.embed_papers(papers, encoder="botany"))  # doctest: +SKIP
    """
    recipes = import_module("papertag.neural.recipes")
    method = recipes.recipe_named(recipe)
    recipe_settings = method.settings_class().changed(settings or {})
    use = metadata_kinds(use, method.metadata)
    seed = check_seed(seed)
    if vocabulary is not None and not method.reads_labels:
        raise PapertagError(f"the recipe {recipe} takes no vocabulary")
    thread_count(threads)  # refuses an impossible number before the long part
    check_new_folder(out)
    corpus = as_corpus(papers)
    if not corpus:
        raise PapertagError("there are no papers to train on")
    corpus = without_partial_reviews(corpus)
    labels = labels_on(corpus, vocabulary) if method.reads_labels and has_labels(corpus) else None
    start = find_encoder(encoder)

    def fingerprint() -> Iterator[bytes]:
        """All that the result depends on. Only a checkpoint of the same is resumed."""
        yield repr((recipe, start, use, recipe_settings, seed)).encode()
        yield from start.files.values()
        for batch in corpus.batches():
            yield frame_of(batch).write_ndjson().encode()
        yield to_bytes(labels[0]).tobytes() if labels else b""

    with limit_torch(threads), checkpoints_in(checkpoints, fingerprint):
        save = method.train(recipes.RecipeData(corpus, start, use, recipe_settings, seed, labels))
        with creating_folder(out) as folder:
            save(folder)
