from switchboard_client.cli import main

main()
