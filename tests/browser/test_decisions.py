from selenium.webdriver.common.by import By

from tests.admin.desk import MARKUP, Refund, asking, clerk, start_desk_worker
from tests.lab.tools import finish
from tests.support import wait_until


def test_a_reviewer_approves_from_the_inbox(browser, live_server, start_worker):
    start_desk_worker(start_worker)
    run, reviewer = asking(key=f"order:{MARKUP}"), clerk("change_group")
    browser.get(f"{live_server.url}/admin/login/")
    browser.add_cookie({"name": "sessionid", "value": reviewer.cookies["sessionid"].value})

    browser.get(f"{live_server.url}/admin/")
    browser.find_element(By.LINK_TEXT, "Decisions").click()
    (question,) = wait_until(lambda: browser.find_elements(By.CSS_SELECTOR, ".saga-question"))
    assert run.key in question.text
    question.find_element(By.NAME, "comment").send_keys("Known\ncustomer")
    question.find_element(By.CSS_SELECTOR, "[value=approve]").click()

    (message,) = wait_until(lambda: browser.find_elements(By.CSS_SELECTOR, ".messagelist .success"))
    assert run.key in message.text
    assert not browser.find_elements(By.CSS_SELECTOR, ".saga-question")
    answer = finish(run).result(Refund.review)
    assert (answer.choice, answer.by) == ("approve", reviewer.name)
    assert answer.comment.split() == ["Known", "customer"]
