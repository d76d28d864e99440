from puzzlebench.cli import main

main()
