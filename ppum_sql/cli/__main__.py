from ppum_sql.cli import main

main()
