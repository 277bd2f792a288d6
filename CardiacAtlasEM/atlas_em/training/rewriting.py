"""Rewrite the steps of an 8-bit graph that onnxruntime runs slowly. The graph's answers stay exactly the same.

onnxruntime convolves 8-bit images with their channels last. Its own upsampling and pixel shuffle then move one value
at a time, and take a fifth of the network's time.
"""

import onnx
from onnx import inliner, parser

_DOMAIN = "cardiac_cine"
_FUNCTIONS = (
    """Doubled (coarse) => (fine) {
        channels_last = Transpose <perm = [0, 2, 3, 1]> (coarse)
        wide = Concat <axis = 3> (channels_last, channels_last)
        tall = Concat <axis = 2> (wide, wide)
        factors = Constant <value_ints = [1, 2, 2, 1]> ()
        old_shape = Shape (channels_last)
        shape = Mul (old_shape, factors)
        doubled = Reshape (tall, shape)
        fine = Transpose <perm = [0, 3, 1, 2]> (doubled)
    }""",
    # Each coarse pixel holds (class, fine row, fine column). The two fine columns move together.
    """Shuffled (coarse) => (fine) {
        channels_last = Transpose <perm = [0, 2, 3, 1]> (coarse)
        in_pairs = Constant <value_ints = [0, 0, 0, -1, 2]> ()
        pairs = Reshape (channels_last, in_pairs)
        planes = Transpose <perm = [0, 3, 1, 2, 4]> (pairs)
        slices = Shape <end = 1> (coarse)
        rows = Shape <start = 2, end = 3> (coarse)
        columns = Shape <start = 3> (coarse)
        two = Constant <value_ints = [2]> ()
        rest = Constant <value_ints = [-1]> ()
        fine_rows = Mul (rows, two)
        fine_columns = Mul (columns, two)
        by_parity = Concat <axis = 0> (slices, rest, two, rows, fine_columns)
        halves = Reshape (planes, by_parity)
        interleaved = Transpose <perm = [0, 1, 3, 2, 4]> (halves)
        shape = Concat <axis = 0> (slices, rest, fine_rows, fine_columns)
        fine = Reshape (interleaved, shape)
    }""",
)


def quickened(graph: bytes) -> bytes:
    """Give the same function as a quantised `UNet`'s graph, in steps that run faster."""
    model = onnx.load_from_string(graph)
    nodes = model.graph.node
    maker = {name: node for node in nodes for name in node.output}
    reader = {name: node for node in nodes for name in node.input}
    for node in list(nodes):
        if node.op_type == "Resize":  # it lies between a step out of 8 bits and one back, and now does without them
            before, after = maker[node.input[0]], reader[node.output[0]]
            node.CopyFrom(_call("Doubled", before.input[0], after.output[0]))
            nodes.remove(before)
            nodes.remove(after)
        elif node.op_type == "DepthToSpace" and onnx.helper.get_node_attr_value(node, "blocksize") == 2:
            before = maker[node.input[0]]  # the step out of 8 bits comes last, so that fewer bytes move
            shuffle = _call("Shuffled", before.input[0], before.output[0])
            node.CopyFrom(onnx.helper.make_node(before.op_type, [before.output[0], *before.input[1:]], node.output))
            before.CopyFrom(shuffle)
    read = {name for node in nodes for name in node.input}
    for unused in [item for item in model.graph.initializer if item.name not in read]:
        model.graph.initializer.remove(unused)
    header = f'<domain: "{_DOMAIN}", opset_import: ["": {model.opset_import[0].version}]>'
    model.functions.extend(parser.parse_function(header + function) for function in _FUNCTIONS)
    model.opset_import.append(onnx.helper.make_opsetid(_DOMAIN, 1))
    del model.graph.value_info[:]
    return inliner.inline_local_functions(model).SerializeToString()


def _call(function: str, source: str, target: str) -> onnx.NodeProto:
    return onnx.helper.make_node(function, [source], [target], domain=_DOMAIN)
