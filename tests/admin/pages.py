import html
import re

from django.utils.html import strip_tags

SAGAS = "/admin/orchestrator/sagarun/"
LOCKS = "/admin/orchestrator/semanticlock/"


def page_of(run):
    return f"{SAGAS}{run.id}/change/"


def words(markup):
    return " ".join(html.unescape(strip_tags(markup.replace("><", "> <"))).split())


def rows(response, table="result_list"):
    """The text of each cell in a table's body."""
    assert response.status_code == 200
    body = re.search(rf'id="{table}".*?<tbody>(.*?)</tbody>', response.text, re.DOTALL)
    return [
        [words(cell) for cell in re.findall(r"<t[dh]\b.*?</t[dh]>", row, re.DOTALL)]
        for row in (body[1].split("</tr>")[:-1] if body else [])
    ]
