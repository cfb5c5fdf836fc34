import pytest


@pytest.fixture(scope="module", params=["light", "encoder"])
def either_model(request):
    """Runs a test on the light model alone, and again with the encoder."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "light":
            patch.setenv("REFUSALGATE_MODEL", "off")
        else:
            request.getfixturevalue("with_base_model")
        yield request.param
