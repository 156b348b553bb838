package subprocess

import (
	"context"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
)

func TestTenantsDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, running, ends := newScheduler(), make(chan map[string]limits, 1), map[string]chan error{}
		running <- map[string]limits{}
		ctx, cancel := context.WithCancel(t.Context())
		change := func(do func(map[string]limits)) {
			now := <-running
			do(now)
			running <- now
		}
		// A job is named by its tenant, a space, and a number.
		begin := func(job string) {
			end := make(chan error)
			ends[job] = end
			go func() {
				_ = slots.schedule(ctx, strings.Fields(job)[0], func(l limits) error {
					change(func(now map[string]limits) { now[job] = l })
					defer change(func(now map[string]limits) { delete(now, job) })
					select {
					case err := <-end:
						return err
					case <-ctx.Done():
						return nil
					}
				})
			}()
			synctest.Wait()
		}
		expect := func(want map[string]limits) {
			t.Helper()
			synctest.Wait()
			change(func(now map[string]limits) {
				if !maps.Equal(now, want) {
					t.Errorf("running are %v, want %v", now, want)
				}
			})
		}

		for _, job := range []string{"dev 1", "dev 2", "dev 3", "stage 1", "prod 1", "edge 1"} {
			begin(job)
		}
		expect(map[string]limits{"dev 1": fullLimits, "stage 1": fullLimits, "prod 1": smallLimits})
		ends["prod 1"] <- smallLimits.errMemory()
		expect(map[string]limits{"dev 1": fullLimits, "stage 1": fullLimits, "edge 1": smallLimits})
		ends["edge 1"] <- nil
		expect(map[string]limits{"dev 1": fullLimits, "stage 1": fullLimits})
		ends["dev 1"] <- fullLimits.errTime()
		expect(map[string]limits{"prod 1": fullLimits, "stage 1": fullLimits, "dev 2": smallLimits})

		cancel()
		expect(nil)
		if len(slots.tenants) > 0 {
			t.Errorf("tenants without a job are kept: %v", slots.tenants)
		}
	})
}
