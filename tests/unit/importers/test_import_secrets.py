from nixgen.importers.dockerfile.secrets import without_credentials


def test_urls_lose_logins_and_conda_tokens():
    text = "see https://a:b@c@host/x@1 and (http://host:1/t/secret/channel) or ssh://git@host/y"
    assert without_credentials(text) == (
        "see https://host/x@1 and (http://host:1/channel) or ssh://git@host/y"
    )
