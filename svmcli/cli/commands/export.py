from typing import Annotated

import svmcli
from svmcli.cli.help import MAIN
from svmcli.cli.messages import say
from svmcli.cli.options.common import ModelPath
from svmcli.cli.options.groups import option
from svmcli.errors import UsageError
from svmcli.runtime.atomic import check_destination, write_atomically


def export(
    model_path: ModelPath,
    *,
    output: Annotated[
        str, option("-o --output", "FILE", "The file to write. Default: model.onnx.", MAIN)
    ] = "model.onnx",
) -> None:
    """Write the model as ONNX, for other runtimes.

      svm export model.joblib -o model.onnx

    Gap filling, scaling and categories are included. The graph has one input
    for each column, named after it, and an output named prediction.
    """
    if not output.lower().endswith(".onnx"):
        raise UsageError(f"-o must end in .onnx, and {output!r} does not.")
    check_destination(output, [model_path])

    from svmcli.model.onnx.export import to_onnx

    content = to_onnx(svmcli.load(model_path))
    write_atomically(output, lambda file: file.write(content))
    say(f"Saved {output}.")
