"""The commands for text encoders: `encoder train` and `embed`."""

from pathlib import Path
from typing import Annotated

import papertag
from papertag.cli import options, paths, terminal
from papertag.cli.options import option, switch
from papertag.errors import PapertagError
from papertag.runtime import limit_torch, thread_count


def train(
    papers: options.Papers,
    out: Annotated[Path, option("FOLDER", "Save the encoder in this new folder.")],
    recipe: Annotated[
        str, option("NAME", "Train as specter, scincl, linkbert, scimult, unipr or oagbert does.")
    ],
    encoder: options.Encoder = None,
    vocab: Annotated[
        Path | None,
        option("FILE", "For scimult and unipr, take the labels' names from this vocabulary."),
    ] = None,
    use: Annotated[
        str | None,
        option(
            "LIST",
            "Use these kinds of metadata beside the text, or none.  "
            "[default: all that the recipe can use]",
        ),
    ] = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
    skip_bad: options.SkipBad = False,
    language: options.Language = None,
    encoding: options.Encoding = None,
) -> None:
    """Adapt a pretrained encoder to your papers, and save it for --encoder."""
    if out == terminal.STANDARD_STREAM:
        raise PapertagError("an encoder must go to a folder, not to standard output (-)")
    paths.check_inputs(*papers, vocab)
    reading = options.reading_arguments(encoding, columns, skip_bad, labels)
    # Only scimult takes a vocabulary that lies with the papers and was not named.
    vocabulary_sources = papers if recipe == "scimult" else []
    papertag.train_encoder(
        paths.require_papers(*papers, **reading),
        out,
        recipe=recipe,
        encoder=encoder,
        vocabulary=paths.choose_vocabulary(vocab, vocabulary_sources, encoding, language),
        use=options.parse_metadata(use),
        settings=options.parse_settings(settings),
        seed=seed,
        checkpoints=paths.checkpoint_folder(out),
        threads=threads,
    )
    terminal.log.info("Saved the encoder to %s.", out)


def embed(
    papers: options.Papers,
    out: options.Out = None,
    encoder: options.Encoder = None,
    factor: Annotated[
        str,
        option("NAME", "Make semantic, topic or citation vectors, if the encoder has these kinds."),
    ] = "semantic",
    length: Annotated[int, option("N", "Read at most this many word pieces of a paper.")] = 512,
    mixed_precision: Annotated[
        bool, switch("--mixed-precision", "Work in bfloat16, if the hardware has it.")
    ] = False,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
    shard_format: Annotated[
        str | None,
        option(
            "EXTENSION",
            "With --cluster, write parquet, npz, jsonl or jsonl.gz.  [default: parquet]",
            "--format",
        ),
    ] = None,
    columns: options.Columns = None,
    skip_bad: options.SkipBad = False,
    encoding: options.Encoding = None,
) -> None:
    """Give each paper a vector.

    The extension of --out chooses the format: JSON lines, Parquet, or NumPy's .npz.
    With --cluster, --out is a folder, which gets a file for each file of papers.
    """
    from papertag.encoders.embedding import EmbeddingOptions, PaperEmbedder
    from papertag.encoders.origin import find_encoder
    from papertag.io.vectors import find_vector_writer

    reading = options.reading_arguments(encoding, columns, skip_bad)
    choices = EmbeddingOptions(factor.lower(), length, mixed_precision)
    thread_count(threads)  # refuses a bad number before the encoder is downloaded
    if on_cluster := options.cluster_arguments(cluster, out, shard_format, reading):
        papertag.embed_shards(
            *papers, encoder=encoder, threads=threads, **vars(choices), **on_cluster
        )
        return
    paths.check_output(out, *papers, kind="vectors")
    find_vector_writer(out)  # refuses a wrong extension before the encoder is downloaded
    stream = papertag.stream_papers(*papers, **reading)
    with terminal.streaming_to(out), limit_torch(threads):
        count = PaperEmbedder(find_encoder(encoder), choices).write(stream, out, threads)
    terminal.log_written(count, "vector", out)
