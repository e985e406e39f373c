package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cli/report"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/backup"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/internal/store/pgstore"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store from a backup",
		Long: `Fill an empty data folder or database from a backup, whichever kind of store
that came from. No broker may run on it meanwhile. A backup that is cut short or
altered is refused, and nothing is made. The command also refuses a store that
already has an instance or a revocation, and a folder that a broker is using. It
can't see a broker that runs on an empty database, so stop those first.

Afterwards, give the broker its old key, or issue every password anew. Repeat each
revoke that came after the backup. Pass the same --id-seed as before: restore
prints it, unless it is the default.`,
		Example: `  depbroker restore depbroker.backup --data-dir /var/lib/depbroker
  depbroker restore depbroker.backup --database-url postgres://depbroker@db/depbroker`,
		Args: fileArg,
	}
	var url string
	flags := cmd.Flags()
	dir := flags.String("data-dir", defaultDataDir, "`folder` of the store to fill; a key file in it is kept; on the command line, this overrides DEPBROKER_DATABASE_URL")
	addDatabaseFlag(cmd, &url)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		place, restore := *dir, func(dump store.Dump) error { return boltstore.Restore(*dir, dump) }
		// --data-dir on the command line overrides DEPBROKER_DATABASE_URL.
		if url != "" && (flags.Changed("database-url") || !flags.Changed("data-dir")) {
			place, restore = "the database", func(dump store.Dump) error { return pgstore.Restore(cmd.Context(), url, dump) }
		}
		summary, err := backup.Load(args[0], restore)
		if err != nil {
			return err
		}
		text := fmt.Sprintf(`Restored into %s: %s.
A backup does not hold the key: give the broker its old one, or every password must be issued anew.
Revocations made after the backup are undone: repeat them with 'depbroker revoke'.
`, place, summary)
		if summary.Seed != "" && summary.Seed != catalog.DefaultSeed {
			text += fmt.Sprintf("Start the broker with %s, from which the store's ids come.\n", report.ShellCommand("--id-seed", summary.Seed))
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}
