"""Small puzzles of our own, as files hold them."""

SOLUTION = ["##.#", "....", "###."]

NON = """\
title "Tea &amp; toast"
width 4
height 3

rows
2,1
0
3

columns
1,1
1,1
1
1

goal "110100001110"
"""

XML = """\
<?xml version="1.0"?>
<!DOCTYPE pbn SYSTEM "pbn-0.3.dtd">
<puzzleset>
<puzzle type="grid" defaultcolor="black">
<title>Tea &amp; toast</title>
<copyright>&copy; nobody</copyright>
<color name="white" char=".">fff</color>
<color name="black" char="X">000</color>
<clues type="columns">
<line><count>1</count><count>1</count></line>
<line><count>1</count><count>1</count></line>
<line><count>1</count></line>
<line><count>1</count></line>
</clues>
<clues type="rows">
<line><count>2</count><count>1</count></line>
<line></line>
<line><count>3</count></line>
</clues>
<solution type="goal"><image>
|XX.X|
|....|
|XXX.|
</image></solution>
</puzzle>
</puzzleset>
"""

TWO_SOLUTIONS = "width 2\nheight 2\nrows\n1\n1\ncolumns\n1\n1\n"
NO_SOLUTION = "width 3\nheight 2\nrows\n2\n0\ncolumns\n1\n0\n1\n"
