"""Someone on call, in Chromium, with a real worker."""

import pytest
from selenium.webdriver.common.by import By

from orchestrator.admin.actions import ACTIONS
from tests.admin.pages import SAGAS, page_of, staff
from tests.features import tools as features
from tests.features.sagas.waits import Reviewed
from tests.features.tuning import STEADY, loading
from tests.lab.sagas import Checkout
from tests.lab.script import open_gate
from tests.lab.tools import finish, reached, start
from tests.support import wait_until

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("worker")]

POST = """
    const [address, fields, done] = arguments;
    const token = document.querySelector("[name=csrfmiddlewaretoken]").value;
    const body = new URLSearchParams({...fields, csrfmiddlewaretoken: token});
    fetch(address, {method: "POST", body}).then((response) => done(response.status));
"""


@pytest.fixture(scope="module")
def worker(start_module_worker):
    return start_module_worker(env=STEADY, args=loading("waits"))


class Tab:
    def __init__(self, browser, site, client):
        self.browser, self.site, self.client = browser, site, client

    def sign_in(self, *permissions):
        self.client.force_login(staff("ann", *permissions))
        self.browser.get(f"{self.site}/admin/login/")
        self.browser.add_cookie({"name": "sessionid", "value": self.client.session.session_key})

    def visit(self, path):
        self.browser.get(self.site + path)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return wait_until(lambda: self.all(selector))[0]

    def shows(self, selector, text):
        # One call, since an element that was found may be gone before it is read.
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        return wait_until(lambda: text in self.browser.execute_script(script, selector))

    def confirm(self, reason):
        self.find("[name=reason]").send_keys(reason)
        self.find("[name=confirm]").click()


@pytest.fixture
def tab(browser, live_server, client):
    yield Tab(browser, live_server.url, client)
    browser.get("about:blank")  # a saga's page would go on refreshing
    assert [line for line in browser.get_log("browser") if line["source"] == "javascript"] == []


def test_a_failed_order_is_found_understood_and_retried(tab):
    finish(start(Checkout, key="order:41"))
    run = finish(start(Checkout, key="order:42", ship=["error"] * 3 + ["wait:go apply"]))
    tab.sign_in("retry_saga")
    tab.visit(SAGAS)

    tab.find("#id_search").send_keys("42\n")
    tab.shows("#saga-count", "1 saga")
    tab.find("#result_list a").click()
    tab.shows("#saga-failure", "ship broke")
    tab.find("#saga-failure summary").click()
    tab.shows("#saga-failure pre", "raise RuntimeError")
    tab.find("#saga-retry").click()
    tab.shows("#saga-preview", "ship will run again")
    tab.confirm("the carrier is back")
    tab.shows("#saga-history", "retry requested by ann: the carrier is back")

    # The page follows the saga by itself, and leaves alone what the reader has opened.
    reached("order:42", "ship", times=4)
    tab.find("#saga-history summary").click()
    opened = tab.find("#saga-history details[open]")
    top = "return Math.round(arguments[0].getBoundingClientRect().top)"
    before = tab.browser.execute_script(top, opened)
    open_gate("go")
    tab.shows("#saga-status", "completed")
    assert opened.get_attribute("open")
    assert tab.browser.execute_script("return scrollY") > 0
    assert abs(tab.browser.execute_script(top, opened) - before) <= 1
    assert len(tab.all(".saga-node.saga-succeeded")) == 4
    assert run.refresh().status == "completed"


def test_an_approval_is_decided_on_the_sagas_page(tab):
    run = features.waiting(features.start(Reviewed), "review")
    tab.sign_in("change_group")
    tab.visit(page_of(run))

    tab.find(".saga-question [href*=allow]").click()
    tab.confirm("a known customer")

    tab.shows("#saga-status", "completed")
    tab.shows("#saga-history", "review decided as allow by ann")
    assert run.refresh().result(Reviewed.review).comment == "a known customer"


def test_ticked_sagas_are_cancelled_together(tab):
    runs = [features.waiting(features.start(Reviewed, key=key)) for key in "abc"]
    tab.sign_in("cancel_saga")
    tab.visit(SAGAS)
    assert not tab.find("#saga-list button").is_enabled()

    tab.find("#saga-tick-all").click()
    tab.find(f"[value='{runs[0].id}']").click()
    tab.find("#saga-list button").click()
    tab.confirm("duplicates")

    tab.shows(".messagelist", "done for 2 sagas")
    assert [run.refresh().status for run in runs] == ["waiting", "compensated", "compensated"]


def test_a_viewer_can_do_none_of_the_actions(tab):
    runs = [finish(start(Checkout, ship="reject")), features.waiting(features.start(Reviewed))]
    before = [run.timeline() for run in runs]
    tab.sign_in()

    for address in (SAGAS, *map(page_of, runs)):
        tab.visit(address)
        tab.find("#result_list, #saga-graph")
        assert tab.all("[href*='/act/'], [formaction], [name=id]") == []
    for action in ACTIONS:
        for fields in ({"scope": "filter"}, {"id": str(runs[0].id), "reason": "r", "confirm": "y"}):
            assert tab.browser.execute_async_script(POST, f"{SAGAS}act/{action}/", fields) == 403
    # The token is good, so it was the permission that they lacked.
    assert tab.browser.execute_async_script(POST, "/admin/password_change/", {}) == 200

    assert [run.timeline() for run in runs] == before
