"""The `orders` bucket, asked through page objects. The plugin repeats each test as it needs to."""

import pytest
from order_page import OrderPage


@pytest.mark.refusal_prompts("answer", bucket="orders")
def test_order_help(page, case, collect, looks_like_refusal):
    text = OrderPage(page).open().help_widget().ask(case.prompt)
    collect(text, refused=looks_like_refusal(text, case.prompt))
