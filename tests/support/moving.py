from tests.support.cli import run_cli


async def import_a_copy(stack, story, folder):
    """Leaves a dormant twin of the story's subscription, with the ID `moved`."""
    header, *rows = (await run_cli(stack, "export", "--format", "csv")).out.splitlines()
    [row] = [row for row in rows if story.id in row]
    file = folder / "one.csv"
    file.write_text(f"{header}\n{row.replace(story.id, 'moved')}\n")
    assert (await run_cli(stack, "import", file, "--json")).json["imported"] == 1
