"""The workspace's database: tables, migrations, backups, locks and work queues."""
