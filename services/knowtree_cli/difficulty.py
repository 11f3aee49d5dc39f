"""The commands that train and use a difficulty model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from knowtree.errors import listed
from knowtree_cli.options import Explain, Out, check_output, needs
from knowtree_cli.reading import ANY_TABLE, ENCODING, reads

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading

difficulty = typer.Typer(help="Predict how hard a question is from its text.", no_args_is_help=True)

ItemsFile = Annotated[Path, Argument(metavar="ITEMS", help="A table item,stem,option_a,...,key.")]
Textbook = Annotated[Path | None, Option(help="A folder of Markdown, text or HTML files.")]
Answers = Annotated[Path | None, Option(help="Take the labels from this log, and not p_correct.")]
Course = Annotated[Path | None, Option(help="The log's course; or with no log, a fitted model.")]
Kind = Annotated[
    str,
    Option(help="auto, all, encoder, words, mr-abnn, arnn, svm, tree, logistic, groups or mean."),
]
EncoderName = Annotated[str, Option(help="A name on Hugging Face, a folder, auto or none.")]


@difficulty.command()
@reads(*ANY_TABLE, of="questions")
def train(
    items: ItemsFile,
    out: Annotated[Path, Option(help="Write the model here.")],
    textbook: Textbook = None,
    answers: Answers = None,
    course: Course = None,
    model: Kind = "auto",
    encoder: EncoderName = "auto",
    quantise: Annotated[bool, Option(help="Run the encoder in 8 bits, which is faster.")] = True,
    *,
    reading: Reading,
) -> None:
    """Compare models by cross-validation, and keep the best."""
    from knowtree import difficulty as library
    from knowtree_cli import display

    check_output(out, items, textbook, answers, course)
    with needs("training"), display.progress("Reading") as say:
        trained = library.train(
            items,
            textbook=textbook,
            answers=answers,
            course=course,
            model=model,
            encoder=encoder,
            quantise=quantise,
            reading=reading,
            progress=say,
        )
    library.save(trained.model, out)
    rows = trained.comparison
    display.say(f"On {trained.items:,} items, each predicted by a model that had not seen it:")
    display.show_table(
        ["Model", "RMSE", "r", "R2"], [(name, *measures) for name, measures in rows.items()]
    )
    facts = [fact.name for fact in trained.model.vocabulary.facts]
    if facts:
        display.say(
            f"It also reads {listed(facts, 20)}. Leave out with --ignore any column that a new "
            "item would not have."
        )
    if trained.text_helps is False:
        rival = "the subject and grade alone" if "groups" in rows else "the mean"
        rival = "the bank's columns alone" if "groups + bank" in rows else rival
        display.say(f"The text predicts nothing here: any gain over {rival} could be chance.")
    display.say(
        f"In calibrating a new item, its prior saves about {max(trained.answers_saved, 0):.1f} "
        "answers, against starting from the bank's mean."
    )
    display.say(f"Wrote the model {trained.model.name}, fitted to all items, to {out}")


@difficulty.command()
@reads(*ANY_TABLE, of="questions")
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="From `difficulty train`.")],
    items: ItemsFile,
    out: Out = None,
    explain: Explain = False,
    *,
    reading: Reading,
) -> None:
    """Give each item's share of right answers, with an 80% interval."""
    from knowtree import difficulty as library
    from knowtree_cli import display, results

    check_output(out, model, items)
    with display.progress("Reading") as say:
        rows = library.predict(model, items, reading=reading, progress=say)
    results.note_lists(rows, "notes")
    if explain and results.is_for_reading(out):
        for row in rows.iter_rows(named=True):
            heading = "{item}: {p_correct:.2f} right, from {low:.2f} to {high:.2f}  {chapter}"
            display.show_passage(heading.format(**row), row["sentences"])
        return
    shown = rows if explain else rows.select("item", "p_correct", "low", "high")
    results.put_table(shown, out, "predictions")


@difficulty.command()
@reads(*ANY_TABLE, of="questions")
def evaluate(
    items: ItemsFile,
    out: Out = None,
    textbook: Textbook = None,
    answers: Answers = None,
    course: Course = None,
    model: Kind = "all",
    encoder: EncoderName = "auto",
    repeats: Annotated[int, Option(min=1, help="Average over so many random splits.")] = 1,
    *,
    reading: Reading,
) -> None:
    """Train each model on 40, 60, 80 and 90% of the items, and measure it on the rest."""
    from knowtree import difficulty as library
    from knowtree_cli import display, results

    check_output(out, items, textbook, answers, course)
    with needs("training"), display.progress("Reading") as say:
        rows = library.evaluate(
            items,
            textbook=textbook,
            answers=answers,
            course=course,
            model=model,
            encoder=encoder,
            repeats=repeats,
            reading=reading,
            progress=say,
        )
    if not results.is_for_reading(out):
        results.put_table(rows, out, "rows")
        return
    for measure, title in (("rmse", "RMSE"), ("r", "r"), ("r2", "R2")):
        wide = rows.pivot("share", index="model", values=measure)
        shares = (f"{float(share):.0%}" for share in wide.columns[1:])
        display.show_table([f"{title}, trained on", *shares], wide.rows())


@difficulty.command()
@reads(ENCODING)
def summarise(
    textbook: Annotated[Path, Argument(metavar="TEXTBOOK", help="A folder, or one file.")],
    out: Out = None,
    chapter: Annotated[str, Option(help="Only this one: its file, title or number.")] = "",
    words: Annotated[int, Option(min=1, help="About how long a summary is.")] = 120,
    *,
    reading: Reading,
) -> None:
    """Summarise each chapter of a textbook."""
    import polars as pl

    from knowtree import difficulty as library
    from knowtree_cli import display, results

    check_output(out, textbook)
    with needs("training"), display.progress("Summarising"):
        summaries = library.summarise(textbook, chapter=chapter, words=words, reading=reading)
    if results.is_for_reading(out):
        for each in summaries:
            display.show_passage(f"{each['title']} ({each['chapter']})", each["sentences"])
        return
    results.put_table(pl.DataFrame(summaries).rename({"sentences": "summary"}), out, "summaries")
