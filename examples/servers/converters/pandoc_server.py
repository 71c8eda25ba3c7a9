"""Has pandoc turn each document into HTML, and back."""

import subprocess

import documents


def pandoc(source: str, target: str) -> documents.Conversion:
    command = ["/opt/pandoc/usr/bin/pandoc", "--from", source, "--to", target]
    return lambda text: subprocess.check_output(command, input=text)


documents.serve(pandoc("markdown", "html"), pandoc("html", "markdown"))
