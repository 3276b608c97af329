//go:build browser

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/felloe-hq/felloe/internal/expect"
)

// tab is a page in a Chromium of its own. An error of a script, or anything that the content policy blocks, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	expect.OK(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(patience))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	return (&tab{t, ctx}).another()
}

// another opens a tab in front of this one.
func (b *tab) another() *tab {
	t := b.t
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(false))
	var listener sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		listener.Wait()
	})
	expect.OK(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	listener.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") {
				t.Errorf("the page complained: %s", message.Text)
			}
		}
	})
	return &tab{t, ctx}
}

func act[T any](b *tab, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		ctx, cancel := context.WithTimeout(b.ctx, patience)
		defer cancel()
		shown, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText")) // It only adds to the failure.
		b.t.Fatalf("%s: %v; the page shows:\n%s", what, err, shown)
	}
	return result
}

func (b *tab) visit(address string) {
	b.t.Helper()
	act(b, "open "+address, chromedp.Navigate(address))
}

func (b *tab) eval(expression string) string {
	b.t.Helper()
	return act(b, expression, chromedp.Evaluate[string]("String("+expression+")"))
}

// sees waits until an element holds some text, with no new page being loaded.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	act(b, fmt.Sprintf("see %q in %s", text, selector), chromedp.Evaluate[bool](fmt.Sprintf(`new Promise((resolve) => {
		const look = () => [...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%q)) && resolve(true);
		new MutationObserver(look).observe(document, {subtree: true, childList: true, characterData: true, attributes: true});
		look();
	})`, selector, text), chromedp.EvalAwaitPromise))
}

// click waits until a button takes one, which it does not in the moment after it has appeared.
func (b *tab) click(selector string) {
	b.t.Helper()
	act(b, "click "+selector, chromedp.Click(chromedp.CSS(":is("+selector+"):not([aria-disabled])")))
}

// press types on the keyboard, wherever the focus is.
func (b *tab) press(keys string, options ...chromedp.KeyOption) {
	b.t.Helper()
	act(b, "type "+keys, chromedp.KeyEvent(keys, options...))
}

// leaveBy does what loads a new page, and waits for that.
func (b *tab) leaveBy(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, step)
	expect.OK(b.t, err)
}

// logIn opens a page of a served hub by way of the login form.
func (b *tab) logIn(address, token string) {
	b.t.Helper()
	b.visit(address)
	act(b, "give the token", chromedp.SetValue(chromedp.CSS("#token"), token))
	b.leaveBy(chromedp.Click(chromedp.CSS("main button")))
	b.sees("#link", "Live")
}
