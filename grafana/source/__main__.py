from grafana.source.files import FOLDER, render_files

for name, text in render_files().items():
    (FOLDER / name).write_text(text, encoding="utf-8")
    print(FOLDER / name)
