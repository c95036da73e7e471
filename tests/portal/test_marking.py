"""No template that a customer sees has a word of its own outside a translation."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from jinja2 import Environment, nodes

import duely

PACKAGE = Path(duely.__file__).parent
TEMPLATES = [
    *(PACKAGE / "web/customer/templates").rglob("*.html"),
    *(PACKAGE / "gateways").rglob("*.html"),
]
FOR_DEVELOPERS = "mailbox.html"
TRANSLATORS = {"_", "gettext", "ngettext", "pgettext", "npgettext"}
READ_ATTRIBUTES = {"alt", "aria-label", "placeholder", "title"}
WORD = re.compile(r"[^\W\d_][a-z]+")
# The templates' names for things, such as "past_due", are in lower case and have no space.
PROSE = re.compile(r"[A-Z][a-z]|[a-z]{2} [a-z]{2}")


class Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.read = []

    def handle_starttag(self, tag, attrs):
        self.read += [value for name, value in attrs if name in READ_ATTRIBUTES]

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.read.append(data)


def literals(node):
    """The strings in expressions, but for the messages that are given to a translator."""
    is_marked = isinstance(node, nodes.Call) and getattr(node.node, "name", "") in TRANSLATORS
    if isinstance(node, nodes.Const) and isinstance(node.value, str):
        yield node.value
    for child in node.iter_child_nodes():
        if not (is_marked and isinstance(child, nodes.Const)):
            yield from literals(child)


def unmarked(source):
    tree, reader = Environment(extensions=["jinja2.ext.i18n"]).parse(source), Reader()
    blocks = (block for block in tree.find_all(nodes.Block) if block.name == "width")
    classes = {id(text) for block in blocks for text in block.find_all(nodes.TemplateData)}
    texts = (text for text in tree.find_all(nodes.TemplateData) if id(text) not in classes)
    reader.feed(" ".join(text.data for text in texts))
    reader.close()
    found = [text.strip() for text in reader.read if WORD.search(text)]
    return found + [text for text in literals(tree) if PROSE.search(text)]


def test_every_word_on_a_page_is_marked():
    found = {
        str(path.relative_to(PACKAGE)): unmarked(path.read_text(encoding="utf-8"))
        for path in TEMPLATES
        if path.name != FOR_DEVELOPERS
    }

    assert {"gateways/form.html", "web/customer/templates/portal/receipt.html"} < found.keys()
    assert {name: words for name, words in found.items() if words} == {}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("<p>{{ amount }} <span>left</span></p>", ["left"]),
        ('<a aria-label="Switch to {{ name }}">{{ _("Switch") }}</a>', ["Switch to"]),
        ('{% if rare %}{{ table(bill, "Total") }}{% endif %}', ["Total"]),
        ('{{ _("Pay %(when)s", when="next month") }}', ["next month"]),
        ('{% trans %}Paid{% endtrans %}<p class="small">{{ badge("past_due") }}</p>', []),
    ],
)
def test_a_word_that_is_not_marked_is_found(source, words):
    assert unmarked(source) == words
