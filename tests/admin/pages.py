import html
import re

from django.contrib.auth.models import Permission, User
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


def part(response, id):
    """The words of a section."""
    found = re.search(rf'<section[^>]* id="{id}".*?</section>', response.text, re.DOTALL)
    return words(found[0]) if found else None


def nodes(response):
    """What the graph says under each step's name."""
    pattern = r'data-step="([^"]+)".*?saga-node-note[^>]*>([^<]*)'
    return dict(re.findall(pattern, response.text, re.DOTALL))


def staff(name, *codenames):
    """A user who may view sagas, and has these permissions besides."""
    user = User.objects.create_user(name, is_staff=True)
    wanted = {"view_sagarun", *codenames}
    user.user_permissions.set(Permission.objects.filter(codename__in=wanted))
    assert user.user_permissions.count() == len(wanted)
    return user


def preview(client, action, *runs, **given):
    fields = {"id": [run.id for run in runs], "preview": "yes", **given}
    return client.post(f"{SAGAS}act/{action}/", fields, follow=True)


def ticket_of(response):
    return re.search(r'name="ticket" value="([^"]+)"', response.text)[1]


def confirm(client, previewed, reason="why not"):
    fields = {"ticket": ticket_of(previewed), "reason": reason, "confirm": "yes"}
    return client.post(previewed.request["PATH_INFO"], fields, follow=True)


def told(response):
    return [words(str(message)) for message in response.context["messages"]]
