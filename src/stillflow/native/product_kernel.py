"""Generates the function that does one task: some rows of the result, for one panel of its columns.

A slab of the right operand is packed into a panel. Tiles of the result then stay in registers while the
left operand's elements, found through tables of offsets, are broadcast against the panel's rows.
"""

from typing import Any

from stillflow.native.finish_kernel import finish_function
from stillflow.native.layout import MOST_AXES, MOST_DEPTH, MOST_ROWS, Field, Tile
from stillflow.native.writing import I64, Code, Int, Pointer, Vectors, prefetch

LEFT, RIGHT, RESULT = 1, 2, 3
_AHEAD = 8


def offset_in(axes: Pointer, operand: Int | int, index: Int) -> Int:
    """Where an operand's element lies, given its position in a group of axes."""
    terms = []
    for axis in range(MOST_AXES):
        size, stride = axes[4 * axis], (axes + 4 * axis)[operand]
        terms.append(index % size * stride)
        index = index // size
    return sum(terms[1:], terms[0])


def offsets_function(module: Any) -> Any:
    """Lists the offsets of `count` positions. It divides only once for each run of the innermost axis."""
    code = Code(module, "offsets", [I64, Int, Int, Int, I64])
    axes, operand, start, count, table = code.arguments
    done = code.local(I64)
    done[0] = 0
    with code.forever() as go_on_if:
        go_on_if((filled := done[0]) < count)
        first, stride = offset_in(axes, operand, start + filled), axes[operand]
        run = (axes[0] - (start + filled) % axes[0]).at_most(count - filled)
        with code.counting(run) as step:
            table[filled + step] = first + step * stride
        done[0] = filled + run
    code.ret_void()
    return code.function


def _pack_function(module: Any, v: Vectors) -> Any:
    """Copies `depth` rows of the right operand to a panel `width` vectors wide, with zeros past `columns`."""
    code = Code(module, "pack", [v.element, I64, Int, Int, Int, Int, v.type])
    right, offsets, depth, columns, column_stride, width, panel = code.arguments
    with code.if_else(column_stride.equals(1)) as (by_rows, by_columns):
        with by_rows, code.counting(depth) as row:
            source, later = right + offsets[row], right + offsets[(row + _AHEAD).at_most(depth - 1)]
            with code.counting(width) as vector:
                start = vector * v.lanes
                prefetch(code, later + start)
                panel[row * width + vector] = v.load(code, source + start, v.first(code, columns - start))
        with by_columns, code.counting(width) as vector, code.counting(depth, v.lanes) as row:
            # Past the last column it repeats that one, and those results are never stored.
            source, mask = right + offsets[row], v.first(code, depth - row)
            starts = [
                (vector * v.lanes + lane).at_most(columns - 1) * column_stride for lane in range(v.lanes)
            ]
            square = v.transposed(code, [v.load(code, source + start, mask) for start in starts])
            for lane, values in enumerate(square):
                panel[(row + lane) * width + vector] = values
    code.ret_void()
    return code.function


def _multiply_function(module: Any, v: Vectors, tile: Tile, finish: Any) -> Any:
    """Multiplies rows by a panel, and adds what the result holds in its first `kept` columns."""
    parameters = [v.element, I64, I64, v.type, Int, v.element, I64, Int, Int, Int, v.element, I64, Int]
    code = Code(module, f"multiply_{tile.rows}x{tile.vectors}", [*parameters, I64, Int, *[v.element] * 4])
    code.function.attributes.add("noinline")
    left, left_rows, left_depth, panel, depth, result, result_rows, rows, columns, kept = code.arguments[:10]
    upcoming, upcoming_depth, fetched, plan, is_finished, *extras = code.arguments[10:]
    cells = [(row, vector) for row in range(tile.rows) for vector in range(tile.vectors)]
    sums = {cell: code.local(v.type) for cell in cells}
    with code.counting(rows, tile.rows) as first:
        # A last, short tile repeats its last row.
        positions = [(first + row).at_most(rows - 1) for row in range(tile.rows)]
        sources = [left + left_rows[position] for position in positions]
        for row, vector in cells:
            sums[row, vector][0] = v.zero
            prefetch(code, result + result_rows[positions[row]] + vector * v.lanes)
        with code.counting(fetched) as step:
            line = upcoming + upcoming_depth[(first // tile.rows * fetched + step).at_most(depth - 1)]
            for vector in range(tile.vectors):
                prefetch(code, line + vector * v.lanes, level=2)
        with code.counting(depth) as step:
            offset = left_depth[step]
            factors = [v.whole(code, panel + (step * tile.vectors + at)) for at in range(tile.vectors)]
            for row, source in enumerate(sources):
                element = v.splat(code, source[offset])
                for vector, factor in enumerate(factors):
                    sums[row, vector][0] = v.multiply_add(code, element, factor, sums[row, vector][0])
        targets = {cell: result + result_rows[positions[cell[0]]] + cell[1] * v.lanes for cell in cells}
        with code.if_then(kept > 0):
            for cell in cells:
                earlier = v.load(code, targets[cell], v.first(code, kept - cell[1] * v.lanes))
                sums[cell][0] = code.fadd(sums[cell][0], earlier)
        for cell in cells:
            v.store(code, sums[cell][0], targets[cell], v.first(code, columns - cell[1] * v.lanes))
        with code.if_then(is_finished > 0):
            count = (rows - first).at_most(tile.rows)
            later = result_rows + (first + tile.rows).at_most(rows - count)
            code.invoke(finish, plan, result, result_rows + first, later, count, columns, *extras)
    code.ret_void()
    return code.function


def product_task(module: Any, v: Vectors) -> Any:
    """Takes the description, the two operands, the four of a `Finish`, the result and the task's number."""
    tiles = v.registers.tiles
    offsets, pack = offsets_function(module), _pack_function(module, v)
    finish = finish_function(module, v)
    multipliers = [_multiply_function(module, v, tile, finish) for tile in tiles]
    code = Code(module, "task", [I64, *[v.element] * 7, Int])
    plan, left, right, scale, shift, addend, gate, result, task = code.arguments
    widths = code.local(I64, len(tiles))
    for number, tile in enumerate(tiles):
        widths[number] = tile.vectors
    width = widths[plan[Field.TILE]]

    column, rest = task % plan[Field.PANELS] * width * v.lanes, task // plan[Field.PANELS]
    row, batch = rest % plan[Field.ROW_CHUNKS] * plan[Field.ROWS_PER_TASK], rest // plan[Field.ROW_CHUNKS]
    rows = (plan[Field.ROWS] - row).at_most(plan[Field.ROWS_PER_TASK])
    columns = (plan[Field.COLUMNS] - column).at_most(width * v.lanes)
    left += offset_in(plan + Field.BATCH_AXES, LEFT, batch) + plan[Field.LEFT_START]
    right += offset_in(plan + Field.BATCH_AXES, RIGHT, batch) + column * plan[Field.COLUMN_STRIDE]
    corner = offset_in(plan + Field.BATCH_AXES, RESULT, batch) + column
    result += corner
    extras = (scale + column, shift + column, addend + corner, gate + corner)

    left_rows, result_rows = code.local(I64, MOST_ROWS), code.local(I64, MOST_ROWS)
    left_depth, right_depth = code.local(I64, MOST_DEPTH), code.local(I64, MOST_DEPTH)
    own_panel = code.local(v.type, MOST_DEPTH * max(tile.vectors for tile in tiles))
    code.invoke(offsets, plan + Field.ROW_AXES, LEFT, row, rows, left_rows)
    code.invoke(offsets, plan + Field.ROW_AXES, RESULT, row, rows, result_rows)
    with code.counting(plan[Field.DEPTH], plan[Field.DEPTH_PER_PANEL]) as start:
        depth = (plan[Field.DEPTH] - start).at_most(plan[Field.DEPTH_PER_PANEL])
        code.invoke(offsets, plan + Field.DEPTH_AXES, LEFT, start, depth, left_depth)
        with code.if_then(must_pack := plan[Field.IS_PACKED].equals(0)):
            code.invoke(offsets, plan + Field.DEPTH_AXES, RIGHT, start, depth, right_depth)
            code.invoke(pack, right, right_depth, depth, columns, plan[Field.COLUMN_STRIDE], width, own_panel)
        panel = code.select(must_pack, own_panel.value, (right.to(v.type) + start * width).value)
        is_last = (start + depth) // plan[Field.DEPTH]
        with code.if_then(plan[Field.FETCHED_PER_TILE] > 0):
            following = (start + depth) % plan[Field.DEPTH]
            code.invoke(offsets, plan + Field.DEPTH_AXES, RIGHT, following, depth, right_depth)
        operands = (left, left_rows, left_depth, panel, depth)
        target = (result, result_rows, rows, columns, start.at_most(1) * columns)
        upcoming = (right + is_last * plan[Field.NEXT_PANEL], right_depth, plan[Field.FETCHED_PER_TILE])
        for number, multiply in enumerate(multipliers):
            with code.if_then(plan[Field.TILE].equals(number)):
                code.invoke(
                    multiply, *operands, *target, *upcoming, plan, is_last * plan[Field.IS_FINISHED], *extras
                )
    code.ret_void()
    return code.function
