"""The commands that match reviewers to submissions: `reviewers match` and its separate steps."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

import papertag
from papertag.cli import options, paths, terminal
from papertag.cli.options import argument, option, switch
from papertag.cli.terminal import log
from papertag.errors import PapertagError, format_count, format_examples
from papertag.storage.file_kinds import FileKind

_REVIEWERS_HELP = "Read the committee from this table, JSON lines, or folder of OpenReview's."
_COAUTHOR_YEARS_HELP = "Count a joint paper as a conflict for this many years. Give 0 for never."
_CONFLICTS_SHOWN = 20

ScoresFile = Annotated[
    Path, argument("SCORES", "Read this table of submission, reviewer and score.")
]
Submissions = Annotated[
    Path, argument("SUBMISSIONS", "Read the submissions from this export, or other file of papers.")
]
Reviewers = Annotated[Path, option("FILE", _REVIEWERS_HELP)]
Method = Annotated[str, option("NAME", "Score with blend, unipr or tpms.")]
CoauthorYears = Annotated[int, option("N", _COAUTHOR_YEARS_HELP)]
AllowColleagues = Annotated[
    bool, switch("--allow-colleagues", "Count no shared affiliation or domain as a conflict.")
]
PerPaper = Annotated[int, option("N", "Give each submission this many reviewers.")]
MaxLoad = Annotated[
    int | None,
    option("N", "Give each reviewer at most this many papers.  [default: the lowest that works]"),
]
MinLoad = Annotated[int, option("N", "Give each reviewer at least this many papers.")]
Objective = Annotated[
    str,
    option("NAME", "Give total for the best sum, or fair to lift the worst-served submissions."),
]
Loads = Annotated[
    Path | None, option("FILE", "Take exceptions from this table of reviewer, max and min.")
]
Demands = Annotated[
    Path | None, option("FILE", "Take exceptions from this table of submission and reviews.")
]
Bids = Annotated[
    list[Path] | None, option("FILE", "Take bids from this table of submission, reviewer and bid.")
]
BidWeight = Annotated[float, option("W", "Let bids count this much beside the scores.")]
Forced = Annotated[
    list[Path] | None,
    option("FILE", "Assign the pairs in this table of submission and reviewer.", "--force"),
]
Conflicts = Annotated[
    list[Path] | None,
    option("FILE", "Never assign the pairs in this table of submission and reviewer."),
]
IgnoreConflicts = Annotated[
    list[Path] | None, option("FILE", "Lift the false conflicts that were found for these pairs.")
]


def match(
    submissions: Submissions,
    reviewers: Reviewers,
    out: Annotated[Path, option("FILE", "Write the assignment to this .xlsx workbook.", "--out")],
    easychair: Annotated[
        Path | None, option("FILE", "Also write the .csv file that EasyChair imports.")
    ] = None,
    cmt: Annotated[
        Path | None, option("FILE", "Also write the .xml file that CMT imports.")
    ] = None,
    hotcrp: Annotated[
        Path | None, option("FILE", "Also write the .csv file that HotCRP imports.")
    ] = None,
    profiles: options.Profiles = None,
    authors: Annotated[
        Path | None, option("FILE", "Add the submissions' authors from this table, one a row.")
    ] = None,
    topics: Annotated[
        Path | None, option("FILE", "Add the submissions' topics from this table.")
    ] = None,
    bids: Bids = None,
    bid_weight: BidWeight = 1.0,
    forced: Forced = None,
    conflicts: Conflicts = None,
    ignore_conflicts: IgnoreConflicts = None,
    coauthor_years: CoauthorYears = 3,
    allow_colleagues: AllowColleagues = False,
    per_paper: PerPaper = 3,
    max_load: MaxLoad = None,
    min_load: MinLoad = 0,
    loads: Loads = None,
    demands: Demands = None,
    objective: Objective = "total",
    expert_score: Annotated[
        float | None,
        option(
            "S", "Count a reviewer as an expert from this score up.  [default: from the scores]"
        ),
    ] = None,
    method: Method = "blend",
    encoder: options.Encoder = None,
    settings: options.Settings = None,
    threads: options.Threads = None,
    columns: options.TableColumns = None,
    encoding: options.Encoding = None,
) -> None:
    """Go from a conference system's exports to an assignment, with the reason for each pair."""
    from papertag.reviewers.matching import WORKBOOK
    from papertag.reviewers.systems import SYSTEMS, check_import

    given = {"easychair": easychair, "cmt": cmt, "hotcrp": hotcrp}
    imports = {system: path for system, path in given.items() if path}
    outputs = [_Output(out, "assignment workbook", WORKBOOK)]
    for system, path in imports.items():
        outputs.append(_Output(path, "assignment import", SYSTEMS[system].extensions))
    inputs = [submissions, reviewers, authors, topics, loads, demands]
    _check_outputs(None, outputs, inputs, profiles, bids, forced, conflicts, ignore_conflicts)
    result = papertag.match_reviewers(
        submissions,
        reviewers,
        profiles=profiles or (),
        authors=authors,
        topics=topics,
        bids=bids,
        bid_weight=bid_weight,
        forced=forced,
        conflicts=conflicts,
        ignore_conflicts=ignore_conflicts,
        coauthor_years=coauthor_years,
        allow_colleagues=allow_colleagues,
        per_paper=per_paper,
        max_load=max_load,
        min_load=min_load,
        loads=loads,
        demands=demands,
        objective=objective,
        expert_score=expert_score,
        method=method,
        encoder=encoder,
        settings=options.parse_settings(settings),
        threads=threads,
        columns=options.parse_columns(columns),
        encoding=encoding,
    )
    # Before any file is written, so that the workbook and the imports stay in step.
    for system in imports:
        check_import(result.reviewers, SYSTEMS[system])
    log.info("Kept clear of %s.", format_count(len(result.conflicts), "conflict"))
    if lacking := result.lacking_experts["submission"].to_list():
        count = format_count(len(lacking), "submission")
        log.warning("No expert is assigned to %s: %s", count, format_examples(lacking, 10))
    result.write(out)
    terminal.log_written(len(result.to_polars()), "review", out)
    for system, path in imports.items():
        result.write_import(path, system)
        log.info("Wrote the file for %s to %s.", SYSTEMS[system].name, path)


def score(
    submissions: Submissions,
    reviewers: Reviewers,
    out: options.Out = None,
    profiles: options.Profiles = None,
    method: Method = "blend",
    encoder: options.Encoder = None,
    top: Annotated[
        int | None, option("K", "Write only this many of each submission's best reviewers.", min=1)
    ] = None,
    openreview: Annotated[
        Path | None, option("FILE", "Also write the scores for OpenReview's matcher.")
    ] = None,
    explain: Annotated[
        Path | None,
        option("FILE", "Also write the factors and papers behind the scores, as JSON lines."),
    ] = None,
    explain_top: Annotated[
        int, option("K", "Explain the scores of this many reviewers for each submission.", min=1)
    ] = 10,
    coauthor_years: CoauthorYears = 3,
    allow_colleagues: AllowColleagues = False,
    settings: options.Settings = None,
    threads: options.Threads = None,
    labels: options.Labels = None,
    columns: options.TableColumns = None,
    encoding: options.Encoding = None,
) -> None:
    """Score each reviewer for each submission, from their papers and topics, and mark conflicts."""
    from papertag.reviewers.submissions import read_submissions
    from papertag.reviewers.tables import CSV, JSON_LINES

    outputs = [_Output(openreview, "scores", CSV), _Output(explain, "explanations", JSON_LINES)]
    _check_outputs(out, outputs, [submissions, reviewers], profiles)
    reading = options.reading_arguments(encoding, columns, skip_bad=False, labels=labels)
    scores = papertag.score_reviewers(
        read_submissions(submissions, **reading),
        papertag.read_reviewers(
            reviewers, profiles=profiles or (), columns=reading["columns"], encoding=encoding
        ),
        method=method,
        encoder=encoder,
        settings=options.parse_settings(settings),
        coauthor_years=coauthor_years,
        allow_colleagues=allow_colleagues,
        threads=threads,
    )
    if scores.conflicts is not None:
        log.info("Marked %s.", format_count(len(scores.conflicts), "conflict"))
    with terminal.streaming_to(out):
        count = scores.write(out, top=top)
    terminal.log_written(count, "score", out)
    if openreview:
        count = scores.write(openreview, top=top, openreview=True)
        terminal.log_written(count, "score", openreview)
    if explain:
        scores.write_explanations(explain, top=explain_top)
        log.info("Wrote the reasons to %s.", explain)


def assign(
    scores: ScoresFile,
    out: options.Out = None,
    per_paper: PerPaper = 3,
    max_load: MaxLoad = None,
    min_load: MinLoad = 0,
    objective: Objective = "total",
    loads: Loads = None,
    demands: Demands = None,
    bids: Bids = None,
    bid_weight: BidWeight = 1.0,
    forced: Forced = None,
    conflicts: Conflicts = None,
    ignore_conflicts: IgnoreConflicts = None,
    submissions: Annotated[
        Path | None, option("FILE", "Find conflicts from the authors of these submissions.")
    ] = None,
    reviewers: Annotated[Path | None, option("FILE", _REVIEWERS_HELP)] = None,
    coauthor_years: Annotated[
        int | None, option("N", f"{_COAUTHOR_YEARS_HELP}  [default: 3]")
    ] = None,
    allow_colleagues: AllowColleagues = False,
    conflicts_out: Annotated[
        Path | None, option("FILE", "Write the conflicts that were found, with their causes.")
    ] = None,
    missing_score: Annotated[
        float | None,
        option("S", "Give this score to pairs that have none.  [default: they are not assigned]"),
    ] = None,
    columns: options.TableColumns = None,
    encoding: options.Encoding = None,
) -> None:
    """Assign reviewers to submissions from their scores, under bids, loads and conflicts."""
    from papertag.reviewers.tables import CSV

    inputs = [scores, loads, demands, submissions, reviewers]
    outputs = [_Output(conflicts_out, "conflicts", CSV)]
    _check_outputs(out, outputs, inputs, bids, forced, conflicts, ignore_conflicts)
    headings = options.parse_columns(columns)
    if not submissions and any("." not in field for field in headings):
        raise PapertagError("--column is for the table of --submissions, unless it names another")
    assignment = papertag.assign_reviewers(
        scores,
        per_paper=per_paper,
        max_load=max_load,
        min_load=min_load,
        loads=loads,
        demands=demands,
        bids=bids,
        bid_weight=bid_weight,
        forced=forced,
        conflicts=conflicts,
        ignore_conflicts=ignore_conflicts,
        submissions=submissions,
        reviewers=reviewers,
        coauthor_years=coauthor_years,
        allow_colleagues=allow_colleagues,
        missing_score=missing_score,
        objective=objective,
        columns=headings,
        encoding=encoding,
    )
    if submissions or assignment.conflicts:
        log.info("Found %s.", format_count(len(assignment.conflicts), "conflict"))
    if conflicts_out:
        assignment.write_conflicts(conflicts_out)
    else:
        for submission, reviewer, cause in assignment.conflicts[:_CONFLICTS_SHOWN]:
            log.info("  %s: %s %s", submission, reviewer, cause)
        if len(assignment.conflicts) > _CONFLICTS_SHOWN:
            log.info("  --conflicts-out writes them all.")
    terminal.log_written(assignment.write(out), "review", out)
    log.info(
        "The total score is %.7g. The worst-served submission has a mean of %.4g, "
        "which no assignment could raise above %.4g.",
        assignment.total,
        assignment.worst,
        assignment.worst_bound,
    )


def evaluate(
    scores: ScoresFile,
    ratings: Annotated[Path, option("FILE", "Read this table of submission, reviewer and rating.")],
    k: Annotated[str, option("LIST", "Measure P@k for each of these k.", "--k")] = "5,10",
    as_json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """Measure scores against ratings of expertise."""
    paths.check_inputs(scores, ratings)
    cutoffs = options.parse_numbers(k, "--k")
    metrics = papertag.evaluate_reviewers(scores, ratings, k=cutoffs, encoding=encoding)
    if as_json:
        typer.echo(json.dumps(metrics))
    else:
        typer.echo("\n".join(f"{name:<12}{value:.4f}" for name, value in metrics.items()))


class _Output(NamedTuple):
    path: Path | None  # None if it was not asked for
    kind: FileKind
    extensions: tuple[str, ...]


def _check_outputs(
    scores_out: Path | None, outputs: list[_Output], *input_lists: Sequence[Path | None] | None
) -> None:
    """Refuse outputs that are unwritable, share a file, or have the wrong extension."""
    from papertag.reviewers.tables import output_target

    inputs = [path for input_list in input_lists for path in input_list or ()]
    paths.check_output(scores_out, *inputs, kind="scores")
    for path, kind, _ in outputs:
        if path:
            paths.check_output_file(path, *inputs, kind=kind)
    resolved = [path.resolve() for path in (scores_out, *(path for path, _, _ in outputs)) if path]
    if len(set(resolved)) < len(resolved):
        raise PapertagError("each output needs a file of its own")
    output_target(scores_out)
    for path, _, extensions in outputs:
        output_target(path, extensions)
