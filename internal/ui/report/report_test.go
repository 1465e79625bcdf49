package report

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"swarm/internal/ui/uitest"
	"swarm/protocol"
	"swarm/protocol/event"
)

var keep = flag.String("keep", "", "a `folder` to leave the pages in")

func render(t *testing.T, log *uitest.Log, diff string) string {
	t.Helper()
	var out strings.Builder
	err := Write(t.Context(), &out, log.State(), Options{Redact: uitest.Redact, Now: log.Now, Review: uitest.Review(log, diff),
		Between: func(context.Context, string, string) ([]string, error) { return []string{uitest.Hash("b")}, nil },
		Diff:    func(context.Context, string, string, int) (string, bool, error) { return diff, false, nil }})
	if err == nil && *keep != "" {
		err = os.WriteFile(filepath.Join(*keep, t.Name()+".html"), []byte(out.String()), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPageHoldsTheRun(t *testing.T) {
	page := render(t, uitest.Partial(), uitest.Diff)
	for _, want := range []string{
		`title="t2 (api/order.go): rejected (12s)"`, `title="Which files return bare errors? (3.0s)"`, `title="1 merged, 1 rejected (5.0s)"`,
		"Each error is returned bare", "undefined: fmt", "shop/api", `<span class="keyword">func</span>`, "7 files to change",
		`<tr class="added"><td><td>12<td>&#43;`, `<mark class="">fmt.Errorf(</mark>`, `conflict in api/user.go`, `<a class="name" href="#file-1"><code>api/user.go</code>`,
		`<div class="file" id="file-1">`, `<dd><a href="#thread-t2">t2</a> (api/order.go): conflict`, "acme/small<td>12,000<td>0<td>90<td>$0.0040",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if strings.Contains(page, "ZgotmplZ") {
		t.Error("the template refused a value")
	}
}

func TestEachCellIsShownOnceWithItsOutput(t *testing.T) {
	page := render(t, uitest.Cells(), "")
	for _, want := range []string{"First I will look.", "swarm.File()", "undefined: swarm.File", "swarm.Files()", `<pre class="printed">41`} {
		if n := strings.Count(page, want); n != 1 {
			t.Errorf("%s is on the page %d times", want, n)
		}
	}
}

func TestALargeRunMakesASmallPage(t *testing.T) {
	if page := render(t, uitest.Crowd(1000, 10_000), uitest.Diff); len(page) > 4<<20 || !strings.Contains(page, "9,800 more are in the run") {
		t.Errorf("%d bytes", len(page))
	}
}

func TestAThreadAmongManyLinksToItsPartOfTheChange(t *testing.T) {
	log := uitest.Crowd(50, 0).Add("", &event.MergeFinished{Merged: []string{"t1"}})
	page := render(t, log, strings.ReplaceAll(uitest.Diff, "api/user.go", "a.go"))
	if n := strings.Count(page, `<h3>Diff</h3><p><a href="#file-1"><code>a.go</code></a> <span class="good">+1</span>`); n != 1 {
		t.Errorf("%d threads link to it", n)
	}
}

func TestTimelineSkipsThePauseBeforeAResume(t *testing.T) {
	log := uitest.Start(event.ModeRun).Queue("t1", protocol.Task{}).Add("t1", &event.ThreadStarted{}).Wait(10).Done("t1")
	log.Wait(3600).Add("", &event.Meta{}).Queue("t2", protocol.Task{}).Add("t2", &event.ThreadStarted{}).Wait(30).Done("t2")
	tl := newTimeline(log.State(), log.Now)
	if b := tl.Rows[1].Bars[0]; b.Left != 25 || b.Width != 75 || tl.Resumes[0].Left != 25 {
		t.Errorf("%+v", tl)
	}
}

func TestForeignTextStaysTextInChromium(t *testing.T) {
	page := render(t, uitest.Poisoned(event.ModeDo), fmt.Sprintf("diff --git a/%[1]s.go b/%[1]s.go\n@@ -1 +1 @@ %[1]s\n-%[1]s\n+%[1]s.\n", uitest.Hostile))
	uitest.Harmless(t, "the page", page)
	checkDocument(t, page)

	checkDocument(t, inChromium(t, page))
}

// measure loads a page in a frame as wide as a phone, and lists what does not fit there.
const measure = `<!doctype html><iframe style="width:390px;height:800px;border:0" srcdoc="%s"></iframe><output></output><script>
onload = () => {
	const page = frames[0].document, faults = new Set();
	page.querySelectorAll("details").forEach(d => d.open = true);
	for (const e of page.querySelectorAll("body *")) {
		const box = e.getBoundingClientRect(), name = e.localName + "." + e.className + " " + e.textContent.slice(0, 30);
		if (box.right > 390) faults.add("off the screen: " + name);
		if (getComputedStyle(e).overflowX != "visible" && e.scrollWidth > e.clientWidth) faults.add("cut: " + name);
		if (e.matches(".figure") && e.textContent && !box.width) faults.add("hidden: " + name);
		if (e.matches("dd, .name, .costs td:first-child") && box.width < 280) faults.add("narrow: " + name);
		if (e.matches(".costs :is(td, th):not(:first-child)") && box.height > 30) faults.add("on several lines: " + name);
	}
	document.querySelector("output").textContent = ["measured " + page.querySelectorAll(".costs td").length + " cells", ...faults].join("\n");
}</script>`

func TestThePageFitsAPhoneInChromium(t *testing.T) {
	log := uitest.Repaired().Queue("t9", protocol.Task{Name: strings.Repeat("a/long/path/", 9), Prompt: "Do it."})
	log.Add("t9", &event.ThreadStarted{}, &event.Usage{Model: "acme/" + strings.Repeat("large-", 9), InputTokens: 123_456_789, CachedTokens: 100_000_000, OutputTokens: 9_999_999, CostUSD: 1234})
	dom := inChromium(t, fmt.Sprintf(measure, html.EscapeString(render(t, log.Wait(9).Done("t9"), uitest.Diff))))
	if found := regexp.MustCompile(`(?s)<output>(.*?)</output>`).FindStringSubmatch(dom); found == nil || found[1] != "measured 48 cells" {
		t.Errorf("%s", found)
	}
}

func TestARejectionLeadsToItsRivalAndItsRepair(t *testing.T) {
	page := render(t, uitest.Repaired(), uitest.Diff)
	for _, want := range []string{
		`conflict in api/user.go with <a href="#thread-t1">t1</a>; its repair is <a href="#thread-t8">t8</a>`,
		`<span class="badge bad">failed</span><code>t8</code>`, `<a class="bar bad" style="left:`, `>the start</span>`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	for _, link := range regexp.MustCompile(`href="#([^"]+)"`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(page, `id="`+link[1]+`"`) {
			t.Errorf("%s leads nowhere", link[0])
		}
	}
}

// inChromium returns a page's document once it has loaded.
func inChromium(t *testing.T, page string) string {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "page.html"), []byte(page), 0o644); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + dir, "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	dom, err := exec.CommandContext(t.Context(), chromium, append(args, "file://"+dir+"/page.html")...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(dom)
}

// checkDocument wants the hostile text to be seen, nothing of it to have become markup, and nothing to be loaded.
func checkDocument(t *testing.T, source string) {
	t.Helper()
	doc, err := html.Parse(strings.NewReader(source))
	if err != nil {
		t.Fatal(err)
	}
	seen := 0
	for n := range doc.Descendants() {
		if n.Type == html.TextNode && strings.Contains(n.Data, "<script id=injected>") {
			seen++
		}
		if n.Type == html.ElementNode && (n.Data == "script" || n.Data == "title" && !strings.HasPrefix(n.FirstChild.Data, "swarm k3f9ab")) {
			t.Errorf("a script is in the page, or has run: <%s>", n.Data)
		}
		for _, a := range n.Attr {
			if a.Val == "injected" || a.Key == "src" || strings.HasPrefix(a.Key, "on") || a.Key == "href" && !strings.HasPrefix(a.Val, "#") {
				t.Errorf("<%s %s=%q>", n.Data, a.Key, a.Val)
			}
		}
	}
	if seen < 30 {
		t.Errorf("the text is shown %d times", seen)
	}
}
