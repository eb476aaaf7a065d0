from selenium.webdriver.common.by import By

from tests.support import wait_until


def test_an_operator_logs_into_the_admin(browser, live_server, admin_user):
    browser.get(f"{live_server.url}/admin/")

    browser.find_element(By.NAME, "username").send_keys(admin_user.username)
    browser.find_element(By.NAME, "password").send_keys("password")
    browser.find_element(By.CSS_SELECTOR, "[type=submit]").click()

    (greeting,) = wait_until(lambda: browser.find_elements(By.CSS_SELECTOR, "#user-tools strong"))
    assert greeting.get_attribute("textContent") == admin_user.username
    assert browser.find_elements(By.CSS_SELECTOR, ".app-orchestrator")
