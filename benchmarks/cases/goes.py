"""GOES messages of six sensors with six samples each, in several shapes, and the platforms that send them."""

import random
from datetime import datetime, timedelta
from functools import cache

CODES = ("HG", "PC", "TA", "TW", "US", "VB")
SAMPLES, PLATFORMS = 6, 200
NUMBERS = range(1, len(CODES) + 1)


def pseudo_binary(number):
    return "".join("?" if digit == 63 else chr(64 + digit) for digit in (number >> 12, number >> 6 & 63, number & 63))


def by_sensor(rows, when):
    return '"B1@' + "".join(pseudo_binary(count) for column in zip(*rows, strict=True) for count in column)


def interleaved(rows, when):
    return f'"B1{chr(64 + when.minute % 15)}' + "".join(pseudo_binary(count) for row in rows for count in row)


def labelled(rows, when):
    columns = (" ".join(f"{count / 100:.2f}" for count in column) for column in zip(*rows, strict=True))
    return '"' + "".join(
        f":{code} {when.minute % 15 + 1} #15 {text} " for code, text in zip(CODES, columns, strict=True)
    )


def dated_rows(rows, when):
    times = (when - timedelta(minutes=15 * index + when.minute % 15) for index in range(len(rows)))
    cells = (",".join(f"{count / 100:.2f}" for count in row) for row in rows)
    return '"' + "".join(f"\n{time:%Y-%m-%d %H:%M},{text}" for time, text in zip(times, cells, strict=True))


BY_SENSOR = {"start": "4x," + ",".join(f"{SAMPLES}f(s,i,3,{number})" for number in NUMBERS)}
BLOCKS = {
    code: f"x,f(moff,a,3d' '),2x,f(mint,a,2,{number}),{SAMPLES}(w,f(s,a,9d' ',{number})),>next"
    for number, code in enumerate(CODES, 1)
}
# The statements, what writes a message's data, and how far a reading moves from one sample to the next.
SHAPES = {
    "binary": (BY_SENSOR, by_sensor, 4),
    "noisy": (BY_SENSOR, by_sensor, 50_000),
    "interleaved": ({"start": f"3x,f(moff,b,1),99({','.join(f'f(s,i,3,{n})' for n in NUMBERS)})"}, interleaved, 4),
    "labelled": ({"next": "s(40,':',end),x,f(f,a,8d' ')", **BLOCKS, "end": ""}, labelled, 4),
    "function": ({"start": f"x,AsciiSelfDesc({','.join(f'{c}={n}' for n, c in enumerate(CODES, 1))})"}, labelled, 4),
    "rows": ({"row": "/,f(d,a,10,1),x,f(t,a,5),x,csv(1,2,3,4,5,6),>row"}, dated_rows, 4),
}


def address(index):
    return f"{0xCE000000 + 2 * index:08X}"


def config(shape):
    statements, write_data, _ = SHAPES[shape]
    scale = "; algorithm = LINEAR; coefficients = listOf(0.01, 0.0)" * (write_data in (by_sensor, interleaved))
    lines = ['platformConfig { id = "gauge"']
    for number, code in enumerate(CODES, 1):
        lines.append(f'sensor {{ number = {number}; name = "{code}"; dataType("{code}"); intervalSeconds = 900 }}')
    lines.append('decodingScript { id = "script"')
    lines += [f'statement("{label}", "{text}")' for label, text in statements.items()]
    lines += [f'conversion {{ sensor = {number}; units = "ft"{scale} }}' for number in NUMBERS]
    return "\n".join([*lines, '} }\nloadPlatforms { file = File("platforms.csv"); config = "gauge" }\n'])


def platform_table(count=PLATFORMS):
    return "site,mediumId\n" + "".join(f"ST{index:04},{address(index)}\n" for index in range(count))


@cache
def messages(shape):
    """Gives what writes a file of them."""
    _, write_data, step = SHAPES[shape]

    def write(path, count):
        rng = random.Random(1)
        levels = [[rng.randrange(100, 3000) for _ in CODES] for _ in range(PLATFORMS)]
        with path.open("w", newline="") as file:
            for number in range(count):
                hour, index = divmod(number, PLATFORMS)
                when, rows = datetime(2025, 3, 1) + timedelta(hours=hour, seconds=index * 3600 // PLATFORMS | 1), []
                for _ in range(SAMPLES):
                    levels[index] = [
                        (level + round(step * (2 * rng.random() - 1))) % 131_072 for level in levels[index]
                    ]
                    rows.append(levels[index])
                data = write_data(rows, when)
                file.write(f"{address(index)}{when:%y%j%H%M%S}G45+0NN049EXE{len(data):05}{data}\n")

    return write
