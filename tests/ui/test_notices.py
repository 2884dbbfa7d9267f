"""What a page says of an upload, a job or a change is true, and names the app's own controls."""

from tests.support.pages import html, named, opened


def uploaded(page, name, content):
    app = opened(page)
    return app.file_uploader[0].upload(name, content).run()


def test_a_file_in_another_encoding_is_told_of_the_control(suite):
    app = uploaded("import_logs", "logs.csv", "input\nUn café\n".encode("cp1252"))
    assert "choose its own under Encoding" in html(app)
    named(app.selectbox, "Encoding").set_value("cp1252").run()
    assert app.dataframe[0].value["Message"].tolist() == ["Un café"]
